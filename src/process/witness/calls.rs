//! The system calls that change a file by its name, and the filter that holds them up.

use std::collections::BTreeMap;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// Which of a call's arguments make up a path.
#[derive(Clone, Copy)]
pub struct PathArgument {
    /// The descriptor of the folder where it starts. Without one, that is the working folder.
    pub folder: Option<usize>,
    pub text: usize,
}

#[derive(Clone, Copy)]
pub enum Call {
    /// It follows a link, and is of interest only with flags for writing.
    Open {
        path: PathArgument,
        flags: Option<u8>,
    },
    /// It sets a file's times, which must not look like somebody else's write. Without a path, it is about an open file.
    Touch(PathArgument),
    /// It makes or removes a name.
    Name(PathArgument),
    Rename {
        from: PathArgument,
        to: PathArgument,
    },
}

const fn at(folder: usize, text: usize) -> PathArgument {
    PathArgument { folder: Some(folder), text }
}

#[cfg(target_arch = "x86_64")]
const fn plain(text: usize) -> PathArgument {
    PathArgument { folder: None, text }
}

const CALLS: &[(i64, Call)] = &[
    (libc::SYS_openat, Call::Open { path: at(0, 1), flags: Some(2) }),
    (libc::SYS_utimensat, Call::Touch(at(0, 1))),
    (libc::SYS_unlinkat, Call::Name(at(0, 1))),
    (libc::SYS_linkat, Call::Name(at(2, 3))),
    (libc::SYS_symlinkat, Call::Name(at(1, 2))),
    (libc::SYS_renameat2, Call::Rename { from: at(0, 1), to: at(2, 3) }),
    // libc does not name renameat there.
    #[cfg(target_arch = "aarch64")]
    (38, Call::Rename { from: at(0, 1), to: at(2, 3) }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_renameat, Call::Rename { from: at(0, 1), to: at(2, 3) }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, Call::Rename { from: plain(0), to: plain(1) }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, Call::Open { path: plain(0), flags: Some(1) }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_creat, Call::Open { path: plain(0), flags: None }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_unlink, Call::Name(plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rmdir, Call::Name(plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_link, Call::Name(plain(1))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_symlink, Call::Name(plain(1))),
];

pub fn find(number: i64) -> Option<Call> {
    CALLS.iter().find(|(each, _)| *each == number).map(|(_, call)| *call)
}

/// `others` are held up too, for a process can have only one listener.
pub fn filter(others: &[i64]) -> Result<BpfProgram, BackendError> {
    let mut rules: BTreeMap<_, _> = others.iter().map(|number| (*number, Vec::new())).collect();
    for (number, call) in CALLS {
        let mut any_of = Vec::new();
        if let Call::Open { flags: Some(argument), .. } = call {
            for flag in [libc::O_WRONLY, libc::O_RDWR, libc::O_CREAT].map(|flag| flag as u64) {
                let is_set =
                    SeccompCondition::new(*argument, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(flag), flag)?;
                any_of.push(SeccompRule::new(vec![is_set])?);
            }
        }
        if let Call::Touch(path) = call {
            let has_path = SeccompCondition::new(path.text as u8, SeccompCmpArgLen::Qword, SeccompCmpOp::Ne, 0)?;
            any_of.push(SeccompRule::new(vec![has_path])?);
        }
        rules.insert(*number, any_of);
    }
    // seccompiler has no action for a listener, so another stands in for it.
    let stand_in = SeccompAction::Trace(0);
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, stand_in, std::env::consts::ARCH.try_into()?)?;
    let mut program = BpfProgram::try_from(filter)?;
    for instruction in &mut program {
        if u32::from(instruction.code) == libc::BPF_RET | libc::BPF_K && instruction.k == libc::SECCOMP_RET_TRACE {
            instruction.k = libc::SECCOMP_RET_USER_NOTIF;
        }
    }
    Ok(program)
}
