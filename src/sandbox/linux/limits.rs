//! Resource limits, capabilities and descriptors.

use std::io;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use super::doing::Doing;
use crate::sandbox::spec::Spec;

const MOST_FILE_BYTES: u64 = 32 << 30;
/// In a user namespace, only the sandbox's own threads count.
const MOST_OWN_THREADS: u64 = 8192;
/// Without one, all of the user's do.
const MOST_USER_THREADS: u64 = 32_768;

pub fn lower_limits(spec: &Spec) -> io::Result<()> {
    let machine = rustix::system::sysinfo();
    let all_memory = machine.totalram as u64 * u64::from(machine.mem_unit);
    lower(Resource::Data, spec.memory.unwrap_or(all_memory))?;
    lower(Resource::Fsize, MOST_FILE_BYTES)?;
    lower(Resource::Nproc, if spec.is_isolated { MOST_OWN_THREADS } else { MOST_USER_THREADS })?;
    lower(Resource::Core, 0)
}

fn lower(resource: Resource, most: u64) -> io::Result<()> {
    let Rlimit { current, maximum } = getrlimit(resource);
    let lowered = |limit: Option<u64>| Some(limit.map_or(most, |limit| limit.min(most)));
    setrlimit(resource, Rlimit { current: lowered(current), maximum: lowered(maximum) }).doing("setting limits")
}

pub fn withhold_descriptors() -> io::Result<()> {
    const FIRST: libc::c_uint = 3;
    // SAFETY: it only marks descriptors, and closes none.
    let result = unsafe { libc::syscall(libc::SYS_close_range, FIRST, libc::c_uint::MAX, libc::CLOSE_RANGE_CLOEXEC) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()).doing("closing descriptors") }
}

/// Root keeps what it needs to work on files of any owner, and nothing else.
pub fn drop_capabilities(spec: &Spec) -> io::Result<()> {
    let mut kept = CapabilitySet::empty();
    if rustix::process::geteuid().is_root() {
        kept = CapabilitySet::CHOWN | CapabilitySet::FOWNER | CapabilitySet::FSETID;
        kept |= CapabilitySet::SETUID | CapabilitySet::SETGID | CapabilitySet::NET_BIND_SERVICE;
        kept.set(CapabilitySet::DAC_OVERRIDE, !spec.obeys_modes);
        kept &= thread::capabilities(None)?.permitted;
    }
    let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    Ok(thread::set_capabilities(None, sets)?)
}
