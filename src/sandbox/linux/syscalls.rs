//! Seccomp: closes the doors that Landlock and the namespaces leave open.

use std::collections::BTreeMap;
use std::io;
use std::mem::offset_of;
use std::os::fd::OwnedFd;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

use super::doing::Doing;
use super::listener;
use crate::sandbox::spec::{Network, Spec};

/// io_uring would do file and socket work out of the filter's sight.
const FORBIDDEN: &[i64] = &[
    libc::SYS_io_uring_setup,
    libc::SYS_bpf,
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_open_by_handle_at,
    libc::SYS_setns,
    libc::SYS_mount_setattr,
    libc::SYS_open_tree,
    libc::SYS_move_mount,
    libc::SYS_fsopen,
];
/// libc does not name these on every architecture, but their numbers are the same on all.
const SYS_FCHMODAT2: i64 = 452;
const SYS_SETXATTRAT: i64 = 463;
const SYS_REMOVEXATTRAT: i64 = 466;
/// Landlock does not cover modes, owners, times and attributes.
const METADATA: &[i64] = &[
    SYS_FCHMODAT2,
    SYS_SETXATTRAT,
    SYS_REMOVEXATTRAT,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    libc::SYS_truncate,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utime,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utimes,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_futimesat,
];
/// Calls in the x32 numbering have this bit, and pass the filter's check of the architecture.
const X32: u32 = 0x4000_0000;

/// Returns the listener, if one is wanted. A process can have only one, and under WSL or a container it may have it.
pub fn restrict(spec: &Spec, landlock_covers_sockets: bool, wants_listener: bool) -> io::Result<Option<OwnedFd>> {
    let program = filter(spec, landlock_covers_sockets).doing("seccomp")?;
    if wants_listener && let Ok(listener) = apply_watched(&program) {
        return Ok(Some(listener));
    }
    seccompiler::apply_filter(&program).doing("seccomp")?;
    Ok(None)
}

fn apply_watched(rest: &[sock_filter]) -> io::Result<OwnedFd> {
    let number = offset_of!(libc::seccomp_data, nr) as u32;
    let mut program = vec![
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, number, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, libc::SYS_connect as u32, 1, 0),
        instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, libc::SYS_listen as u32, 0, 1),
        instruction(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_USER_NOTIF, 0, 0),
    ];
    program.extend_from_slice(rest);
    listener::install(&program)
}

fn instruction(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { code: code as u16, jt, jf, k }
}

fn filter(spec: &Spec, landlock_covers_sockets: bool) -> Result<BpfProgram, seccompiler::BackendError> {
    let condition = |argument, operation, value: i32| {
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, operation, value as u64)
    };
    let is_partial = !spec.is_isolated;
    let mut families = vec![libc::AF_NETLINK];
    if !is_partial || spec.network == Network::Host {
        families.extend([libc::AF_INET, libc::AF_INET6]);
    }
    if landlock_covers_sockets {
        families.push(libc::AF_UNIX);
    }
    let other_family =
        families.into_iter().map(|family| condition(0, SeccompCmpOp::Ne, family)).collect::<Result<_, _>>()?;

    let mut rules: BTreeMap<i64, Vec<SeccompRule>> = BTreeMap::new();
    rules.insert(libc::SYS_socket, vec![SeccompRule::new(other_family)?]);
    rules.insert(libc::SYS_ioctl, vec![SeccompRule::new(vec![condition(1, SeccompCmpOp::Eq, libc::TIOCSTI as i32)?])?]);
    if !landlock_covers_sockets {
        // One end of a datagram pair can still send to any path.
        let datagram = condition(1, SeccompCmpOp::MaskedEq(0xe), libc::SOCK_DGRAM)?;
        rules.insert(libc::SYS_socketpair, vec![SeccompRule::new(vec![datagram])?]);
    }
    let mut forbidden = FORBIDDEN.to_vec();
    if is_partial && spec.writable.is_empty() && !spec.may_change_modes {
        forbidden.extend(METADATA);
    }
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refusal.clone(), std::env::consts::ARCH.try_into()?)?;
    Ok(refuse_outright(&forbidden, refusal).into_iter().chain(BpfProgram::try_from(filter)?).collect())
}

/// Refuses these calls and the whole x32 numbering. seccompiler can name no range, and takes five instructions a
/// call, which the kernel would compile anew for every command.
fn refuse_outright(calls: &[i64], refusal: SeccompAction) -> BpfProgram {
    let number = offset_of!(libc::seccomp_data, nr) as u32;
    let mut program = vec![instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, number, 0, 0)];
    for (at, &call) in calls.iter().enumerate() {
        let to_refusal = (calls.len() - at) as u8;
        program.push(instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, call as u32, to_refusal, 0));
    }
    program.push(instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, X32, 0, 1));
    program.push(instruction(libc::BPF_RET | libc::BPF_K, refusal.into(), 0, 0));
    program
}

#[cfg(test)]
mod tests {
    use rustix::io::Errno;

    use super::*;
    use crate::protocol::SandboxLevel;
    use crate::sandbox::testing;

    #[test]
    fn a_read_at_the_partial_level_removes_no_attribute() {
        if !testing::machine_has(SandboxLevel::Partial) {
            return;
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        // The filter binds only the thread that applies it.
        let remove = || {
            restrict(&Spec::default(), false, false).unwrap();
            [
                rustix::fs::removexattr(file.path(), "user.a"),
                rustix::fs::lremovexattr(file.path(), "user.a"),
                rustix::fs::fremovexattr(&file, "user.a"),
            ]
        };
        assert_eq!(std::thread::scope(|scope| scope.spawn(remove).join().unwrap()), [Err(Errno::PERM); 3]);
    }
}
