//! Each parser of outside bytes, by the place of its source under `src`.

use super::Target;
use crate::{acp, agent, change, config, mcp, pipeline, policy, provider, redact, sandbox, session, text, tools, ui};
use crate::{view, workspace};

const ALL: &[(&str, Target)] = &[
    ("acp", acp::fuzz::MESSAGES),
    ("agent", agent::fuzz::WORDS),
    ("change", change::fuzz::MERGES),
    ("config", config::fuzz::SETTINGS),
    ("config/claude", config::claude::fuzz::FILES),
    ("journal", agent::fuzz::JOURNALS),
    ("mcp/schema", mcp::fuzz::SCHEMAS),
    ("pipeline/hooks", pipeline::HOOK_ANSWERS),
    ("policy", policy::fuzz::COMMANDS),
    ("policy/checks", policy::fuzz::CHECKS),
    ("provider", provider::fuzz::STREAMS),
    ("redact", redact::fuzz::SECRETS),
    ("sandbox/complaints", sandbox::fuzz::OUTPUT),
    ("sandbox/network", sandbox::network::fuzz::REQUESTS),
    ("session/inert", session::fuzz::MARKDOWN),
    ("text", text::fuzz::DOCUMENTS),
    ("text/notebook", text::fuzz::NOTEBOOKS),
    ("text/replace", text::fuzz::EDITS),
    ("tools/image", tools::image::fuzz::HEADERS),
    ("ui/markdown", ui::fuzz::MARKDOWN),
    ("view/store", view::fuzz::LOGS),
    ("view/track/git_settings", view::fuzz::GIT_SETTINGS),
    ("workspace/reftable", workspace::fuzz::TABLES),
];

#[cfg(fuzzing)]
mod fuzzer {
    use std::path::Path;
    use std::sync::LazyLock;
    use std::{env, fs};

    use super::{ALL, Target};

    static CHOSEN: LazyLock<&Target> = LazyLock::new(|| {
        let wanted = env::var("BELAY_FUZZ_TARGET").expect("tests/fuzz/run names the target");
        &ALL.iter().find(|(name, _)| *name == wanted).expect("src/fuzz/targets.rs lists the target").1
    });

    fn write_seeds() {
        let corpus = env::var_os("BELAY_FUZZ_CORPUS").expect("tests/fuzz/run names the corpus");
        for (number, seed) in CHOSEN.seeds.iter().enumerate() {
            fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed).unwrap();
        }
    }

    libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| (CHOSEN.run)(input));
}

#[test]
fn each_target_takes_its_seeds_whole_and_cut_short() {
    for (name, target) in ALL {
        for (number, seed) in target.seeds.iter().enumerate() {
            for eighths in 0..=8 {
                println!("{name}: {eighths} eighths of seed {number}");
                (target.run)(&seed[..seed.len() * eighths / 8]);
            }
        }
    }
}
