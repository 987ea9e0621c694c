//! Which sandbox level this machine can give. The binary under test is never asked, because one
//! that had lost its sandbox would then excuse itself from every test of it.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::LazyLock;

/// From lowest to highest.
const LEVELS: [&str; 3] = ["none", "partial", "full"];
/// The version of Linux 5.19.
const LEAST_LANDLOCK_VERSION: i64 = 2;

/// The highest level that the user who runs the tests can have.
pub fn sandbox_level() -> &'static str {
    static LEVEL: LazyLock<&str> = LazyLock::new(|| probe(None));
    &LEVEL
}

/// Whether a test that needs `level` can run. If not, it says that the test skips, or fails it in CI.
pub fn has_sandbox(level: &str) -> bool {
    suffices(sandbox_level(), level)
}

/// Like `has_sandbox`, for root to ask about another user. Some systems give namespaces to root alone.
pub fn user_has_sandbox(user: u32, level: &str) -> bool {
    suffices(probe(Some(user)), level)
}

fn suffices(found: &str, needed: &str) -> bool {
    let rank = |level: &str| LEVELS.iter().position(|known| *known == level).unwrap();
    if rank(found) >= rank(needed) {
        return true;
    }
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    let why = format!("{test} needs the {needed} sandbox, and this machine gives {found}");
    assert!(std::env::var_os("CI").is_none(), "{why}; with CI set, no test may skip");
    // The test runner would hide `eprintln!` for a test that passes.
    let _ = writeln!(std::io::stderr(), "skipped: {why}");
    false
}

fn probe(user: Option<u32>) -> &'static str {
    if landlock_version() < LEAST_LANDLOCK_VERSION {
        "none"
    } else if can_mount_an_overlay(user) {
        "full"
    } else {
        "partial"
    }
}

/// Negative where the kernel has no Landlock.
#[cfg(target_os = "linux")]
fn landlock_version() -> i64 {
    const LANDLOCK_CREATE_RULESET_VERSION: libc::c_uint = 1;
    let no_attributes = std::ptr::null::<libc::c_void>();
    // SAFETY: with this flag the call reads no memory, and only returns a number.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, no_attributes, 0usize, LANDLOCK_CREATE_RULESET_VERSION) }
}

#[cfg(not(target_os = "linux"))]
fn landlock_version() -> i64 {
    -1
}

/// In user, mount, network and process namespaces of its own, so nothing is left behind.
fn can_mount_an_overlay(user: Option<u32>) -> bool {
    let script = "mount -t tmpfs tmpfs /tmp
        cd /tmp
        mkdir lower upper work merged
        mount -t overlay -o userxattr,lowerdir=lower,upperdir=upper,workdir=work overlay merged";
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "--net", "--pid", "--fork", "--mount-proc", "sh", "-ec", script]);
    command.current_dir("/");
    if let Some(user) = user {
        command.uid(user).gid(user);
    }
    command.output().expect("the tests need `unshare`, from util-linux").status.success()
}
