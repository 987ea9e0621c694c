//! Recognises a failure that the sandbox probably caused, so that the model does not "fix" the code.

use super::spec::Spec;

const READ_ONLY: &[&str] = &["read-only file system", "erofs"];
const REFUSED: &[&str] = &[
    "permission denied",
    "operation not permitted",
    "eacces",
    "eperm",
    "device or resource busy",
    "can only add regular files",
    "unsupported file type",
];
const LIMITS: &[&str] =
    &["cannot allocate memory", "memoryerror", "out of memory", "memory allocation of", "file size limit exceeded"];

pub fn explain(spec: &Spec, output: &str, has_failed: bool) -> Option<String> {
    let output = output.to_lowercase();
    let only_reads = spec.writable.is_empty();
    let shows = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
    // A pipe can hide the exit status, so the clearest signs count even after a success.
    let clear_signs_count = has_failed || !only_reads;
    let was_refused = (clear_signs_count && shows(READ_ONLY)) || (has_failed && shows(REFUSED));

    let cause = if was_refused && only_reads {
        "it can read only the project and the system's folders, and write nothing. For more, ask the user (--add-dir)"
    } else if was_refused {
        "only the project and $TMPDIR can be written, but not .git, its config or .belay, and credentials and \
         denied paths are closed. Name an outside path or a git command directly to ask for it, or ask the user \
         (--add-dir)"
    } else if has_failed && shows(LIMITS) {
        "it limits memory and file size. The user can raise command_memory_mb"
    } else {
        return None;
    };
    Some(format!("The sandbox may be the cause: {cause}. Do not change code or tests to get around it."))
}
