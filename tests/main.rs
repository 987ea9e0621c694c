//! Drives the real binary against a scripted model on loopback: headless, and on a pty.

mod changes;
mod cli;
mod files;
mod screen;
mod support;
mod turns;
