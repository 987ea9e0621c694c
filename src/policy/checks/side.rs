//! Makes the shell report when each check starts and how it ends, and reads that report.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::found::Found;

/// The report's first line. Only the end of a long report is kept, and then this is missing.
const HEADING: &str = "checks";

/// A check that may have run.
pub struct Reported {
    pub check: Found,
    /// Its own, where that is known. Of several runs in one folder, the worst.
    pub exit_code: Option<i32>,
    /// Of its first run.
    pub started_at: Option<SystemTime>,
    /// Of its first run too, where a writer follows it. Whatever that writes has a later time.
    pub ended_at: Option<SystemTime>,
    pub times_run: usize,
}

#[derive(Default)]
struct Runs {
    started: usize,
    ended: usize,
    worst: Option<i32>,
    started_at: Option<SystemTime>,
    ended_at: Option<SystemTime>,
}

/// The same line, with each check called through a function that writes `NUMBER @TIME FOLDER` to `descriptor`
/// as it starts and `NUMBER STATUS FOLDER` as it ends. Unlike `pipefail`, this changes no status.
///
/// Before a writer it adds `NUMBER !TIME FOLDER`, and lets the coarser clock of the files' times get past that.
pub fn instrumented(line: &str, checks: &[Found], descriptor: i32) -> String {
    let mut places: Vec<_> =
        checks.iter().enumerate().filter_map(|(number, check)| Some((check.offset?, number))).collect();
    places.sort_unstable();
    let fd = descriptor;
    let mut text = format!(
        "__check() {{ local __n=$1 __s=0; shift; echo \"$__n @${{EPOCHREALTIME-}} $PWD\" >&{fd}; \
         \"$@\" {fd}>&- || __s=$?; echo \"$__n $__s $PWD\" >&{fd}; return $__s; }}; \
         __timed() {{ local __s=0 __t; __check \"$@\" || __s=$?; __t=${{EPOCHREALTIME-}}; \
         sleep 0.05 2>/dev/null && echo \"$1 !$__t $PWD\" >&{fd}; return $__s; }}; echo {HEADING} >&{fd}; "
    );
    let mut copied = 0;
    for (offset, number) in places {
        text += &line[copied..offset];
        let function = if checks[number].precedes_writer { "__timed" } else { "__check" };
        text += &format!("{function} {number} ");
        copied = offset;
    }
    text + &line[copied..]
}

/// Bash writes the locale's decimal mark, and nothing at all before version 5.
fn time_of(text: &str) -> Option<SystemTime> {
    let (seconds, micros) = text.split_once(|letter: char| !letter.is_ascii_digit())?;
    let micros = micros.parse().ok().filter(|_| micros.len() == 6)?;
    let whole = SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds.parse().ok()?))?;
    whole.checked_add(Duration::from_micros(micros))
}

pub fn reported(checks: Vec<Found>, report: &str) -> Vec<Reported> {
    let mut by_check: BTreeMap<usize, BTreeMap<&str, Runs>> = BTreeMap::new();
    for line in report.lines() {
        let [number, said, folder] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { continue };
        let Ok(number) = number.parse() else { continue };
        let runs = by_check.entry(number).or_default().entry(folder).or_default();
        if let Some(time) = said.strip_prefix('@') {
            runs.started += 1;
            runs.started_at = runs.started_at.or(time_of(time));
        } else if let Some(time) = said.strip_prefix('!') {
            runs.ended_at = runs.ended_at.or(time_of(time));
        } else if let Ok(code) = said.parse() {
            runs.ended += 1;
            runs.worst = runs.worst.max(Some(code));
        }
    }
    // The part that is lost may have held a failure.
    let is_complete = report.starts_with(HEADING);
    let mut results = Vec::new();
    for (number, check) in checks.into_iter().enumerate() {
        for (folder, runs) in by_check.remove(&number).unwrap_or_default() {
            let mut check = check.clone();
            check.folder = Path::new(folder).canonicalize().unwrap_or(folder.into());
            let exit_code = runs.worst.filter(|&worst| worst != 0 || (is_complete && runs.ended >= runs.started));
            let Runs { started_at, ended_at, .. } = runs;
            results.push(Reported { check, exit_code, started_at, ended_at, times_run: runs.started });
        }
        if check.offset.is_none() {
            results.push(Reported { check, exit_code: None, started_at: None, ended_at: None, times_run: 1 });
        }
    }
    results
}
