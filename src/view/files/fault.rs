//! The places where a write can fail, so that tests can make each one fail in turn.

#[cfg(not(test))]
pub fn point() -> std::io::Result<()> {
    Ok(())
}

#[cfg(test)]
pub use injection::{Fault, has_struck, point, with};

#[cfg(test)]
mod injection {
    use std::cell::Cell;
    use std::io;

    #[derive(Clone, Copy, Debug)]
    pub enum Fault {
        /// That one step fails.
        Once,
        /// So do this many more.
        AndNext(usize),
        /// It and all later ones fail, as they would once Belay is killed.
        FromThenOn,
    }

    thread_local! {
        /// The fault, and how many points are passed before it.
        static PLANNED: Cell<Option<(Fault, usize)>> = const { Cell::new(None) };
        static HAS_STRUCK: Cell<bool> = const { Cell::new(false) };
    }

    pub fn point() -> io::Result<()> {
        match PLANNED.get() {
            None => Ok(()),
            Some((fault, 0)) => {
                match fault {
                    Fault::Once | Fault::AndNext(0) => PLANNED.set(None),
                    Fault::AndNext(more) => PLANNED.set(Some((Fault::AndNext(more - 1), 0))),
                    Fault::FromThenOn => {}
                }
                HAS_STRUCK.set(true);
                Err(io::ErrorKind::StorageFull.into())
            }
            Some((fault, left)) => {
                PLANNED.set(Some((fault, left - 1)));
                Ok(())
            }
        }
    }

    pub fn has_struck() -> bool {
        HAS_STRUCK.get()
    }

    /// `None` if `work` was over before it came to that point.
    pub fn with<T>(fault: Fault, at: usize, work: impl FnOnce() -> T) -> Option<T> {
        PLANNED.set(Some((fault, at)));
        let result = work();
        PLANNED.set(None);
        HAS_STRUCK.take().then_some(result)
    }
}
