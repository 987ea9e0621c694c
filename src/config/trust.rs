//! Which projects' settings the user has read and accepted. A changed file needs trusting again.

use std::io;
use std::path::Path;

use super::Dirs;

/// The whole text is kept rather than a hash of it, so nothing can collide with it.
const ACCEPTED: &str = "trusted-settings";

pub fn is_trusted(dirs: &Dirs, root: &Path, text: &str) -> bool {
    std::fs::read_to_string(dirs.project_state(root).join(ACCEPTED)).is_ok_and(|accepted| accepted == text)
}

pub fn accept(dirs: &Dirs, root: &Path, text: &str) -> io::Result<()> {
    let folder = dirs.project_state(root);
    Dirs::create_private(&folder)?;
    std::fs::write(folder.join(ACCEPTED), text)
}
