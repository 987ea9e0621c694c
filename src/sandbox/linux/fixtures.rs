//! `/dev` and `/proc`. They are the same for every command, so a warden makes them before it has one.

use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::{self, CWD, FileType, Mode};
use rustix::mount::{self, FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags};

use super::doing::Doing;

/// `/dev/tty` leads only to a command's own terminal, because each warden starts a session that has none.
pub const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const LINKS: [(&str, &str); 5] =
    [("ptmx", "pts/ptmx"), ("fd", "/proc/self/fd"), ("stdin", "fd/0"), ("stdout", "fd/1"), ("stderr", "fd/2")];
const INERT: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_NOSUID.union(MountAttrFlags::MOUNT_ATTR_NODEV);

/// Mounts that are yet to be attached, the outermost first.
pub struct Fixtures(Vec<Fixture>);

struct Fixture {
    target: &'static str,
    mount: OwnedFd,
}

impl Fixtures {
    /// The caller must be in the command's namespaces for mounts and processes.
    pub fn make() -> io::Result<Self> {
        let mut fixtures = make_dev().doing("making /dev")?;
        let processes = new_mount("proc", &[], INERT | MountAttrFlags::MOUNT_ATTR_NOEXEC).doing("mounting /proc")?;
        fixtures.push(Fixture { target: "/proc", mount: processes });
        Ok(Self(fixtures))
    }

    pub fn attach(self) -> io::Result<()> {
        let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_SYMLINKS;
        for Fixture { target, mount } in self.0 {
            mount::move_mount(mount, "", CWD, target, flags).doing(format_args!("mounting {target}"))?;
        }
        Ok(())
    }
}

/// No disk and none of the user's terminals is in it.
fn make_dev() -> io::Result<Vec<Fixture>> {
    let top = new_mount("tmpfs", &[("mode", "755"), ("size", "1g")], INERT)?;
    let mut fixtures = Vec::new();
    for device in DEVICES {
        let name = device.trim_start_matches("/dev/");
        fs::mknodat(&top, name, FileType::RegularFile, Mode::from_raw_mode(0o666), 0)?;
        let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
        let mount = mount::open_tree(CWD, device, flags).doing(format_args!("binding {device}"))?;
        fixtures.push(Fixture { target: device, mount });
    }
    for folder in ["pts", "shm"] {
        fs::mkdirat(&top, folder, Mode::from_raw_mode(0o777))?;
    }
    for (name, target) in LINKS {
        fs::symlinkat(target, &top, name)?;
    }
    let terminals = new_mount("devpts", &[("ptmxmode", "666")], MountAttrFlags::MOUNT_ATTR_NOSUID)?;
    fixtures.push(Fixture { target: "/dev/pts", mount: terminals });
    fixtures.insert(0, Fixture { target: "/dev", mount: top });
    Ok(fixtures)
}

fn new_mount(kind: &str, options: &[(&str, &str)], attributes: MountAttrFlags) -> io::Result<OwnedFd> {
    let context = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    mount::fsconfig_set_string(&context, "source", kind)?;
    for &(name, value) in options {
        mount::fsconfig_set_string(&context, name, value)?;
    }
    mount::fsconfig_create(&context)?;
    Ok(mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, attributes)?)
}
