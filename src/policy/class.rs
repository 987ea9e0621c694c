//! What a part of a command does.

/// In order of reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Reads,
    Writes,
    Runs,
    Deletes,
    WritesGit,
    UsesNetwork,
    /// Git, with the network.
    SyncsGit,
    Installs,
    ActsOutside,
    Unclear,
}

impl Class {
    pub fn writes_git(self) -> bool {
        matches!(self, Self::WritesGit | Self::SyncsGit)
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Reads => "only reads",
            Self::Writes => "writes files",
            Self::Runs => "runs a program",
            Self::Deletes => "deletes",
            Self::WritesGit => "writes to the git repository",
            Self::UsesNetwork => "uses the network",
            Self::SyncsGit => "uses a git remote",
            Self::Installs => "installs packages",
            Self::ActsOutside => "acts outside the project",
            Self::Unclear => "cannot be understood",
        }
    }
}
