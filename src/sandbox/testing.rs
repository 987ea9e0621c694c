//! For unit tests that use the real sandbox.

use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use crate::config::{Config, Dirs, Settings};
use crate::protocol::SandboxLevel;

/// Asks the machine, because a broken sandbox that was asked would excuse its own tests.
/// Where the level is missing, it says that the test is skipped, or in CI fails it.
pub fn machine_has(level: SandboxLevel) -> bool {
    static CAN_MOUNT: LazyLock<bool> = LazyLock::new(can_mount_an_overlay);
    let has_it = match level {
        SandboxLevel::None => true,
        SandboxLevel::Partial => has_landlock(),
        SandboxLevel::Full => has_landlock() && *CAN_MOUNT,
    };
    if !has_it {
        let lack = format!("this machine does not allow the {} sandbox", level.name());
        assert!(std::env::var_os("CI").is_none(), "{lack}, and in CI no test may be skipped");
        // The harness would swallow `eprintln!` in a test that passes.
        let _ = writeln!(std::io::stderr(), "SKIPPED {}: {lack}", std::thread::current().name().unwrap_or("a test"));
    }
    has_it
}

#[cfg(target_os = "linux")]
fn has_landlock() -> bool {
    const ASK_FOR_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the call reads no memory.
    let version =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0_usize, ASK_FOR_VERSION) };
    version >= 2
}

#[cfg(not(target_os = "linux"))]
fn has_landlock() -> bool {
    false
}

fn can_mount_an_overlay() -> bool {
    let folder = tempfile::tempdir().unwrap();
    let script = "mkdir lower upper work top
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work,userxattr overlay top";
    let mut unshare = Command::new("unshare");
    unshare.args(["-Urmnpf", "--mount-proc", "sh", "-ec", script]).current_dir(folder.path());
    let can_mount = unshare.output().is_ok_and(|output| output.status.success());
    // The overlay leaves a folder that nobody may enter.
    super::scratch::remove_tree(folder.path());
    can_mount
}

/// Makes `project`, `home`, `config` and `state` under `scratch`. No settings file is read, and there is no provider.
pub fn config(scratch: &Path, settings: Settings) -> Config {
    let make = |name: &str| {
        let folder = scratch.join(name);
        std::fs::create_dir_all(&folder).unwrap();
        folder.canonicalize().unwrap()
    };
    Config {
        is_attended: false,
        instance: 0,
        root: make("project"),
        levels: vec![make("project")],
        claude: Default::default(),
        dirs: Dirs { home: make("home"), config: make("config"), state: make("state") },
        settings,
        providers: Default::default(),
        redactor: Default::default(),
        notices: Vec::new(),
    }
}
