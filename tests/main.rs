//! Drives the real binary against a scripted model on loopback: headless, and on a pty.

mod changes;
mod cli;
mod composer;
mod context;
mod custom;
mod evidence;
mod faults;
mod files;
mod layout;
mod mcp;
mod picture;
mod preview;
mod providers;
mod reading;
mod record;
mod revert_list;
mod rules;
mod safeguards;
mod sandbox;
mod screen;
mod secrets;
mod sessions;
mod support;
mod text;
mod turns;
mod work;
