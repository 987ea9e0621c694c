//! Systems for which there is no sandbox yet.

use std::io;

use super::{Confinement, NamespacePaths};

fn unsupported<T>() -> io::Result<T> {
    Err(io::Error::other(format!("Belay has no sandbox for {} yet", std::env::consts::OS)))
}

pub enum Namespaces {}

impl Namespaces {
    pub fn create(_trial: Confinement) -> io::Result<Self> {
        unsupported()
    }

    pub fn paths(&self) -> NamespacePaths {
        match *self {}
    }
}

pub fn check_partial() -> io::Result<()> {
    unsupported()
}

pub enum Entrance {}

impl Entrance {
    pub fn approach(_namespaces: &NamespacePaths) -> io::Result<Self> {
        unsupported()
    }

    pub fn enter(self, _confinement: &Confinement) -> io::Result<()> {
        match self {}
    }
}

pub fn restrict(_confinement: &Confinement) -> io::Result<()> {
    unsupported()
}

pub fn probe_main() -> ! {
    std::process::exit(1)
}
