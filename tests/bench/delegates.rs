//! What seven more writing delegates cost, each with a command of one second.

use std::fs;
use std::time::{Duration, Instant};

use crate::support::*;

const ROUNDS: usize = 5;

struct Cost {
    seconds: f64,
    mebibytes: f64,
}

/// The proportional set size of Belay and its wardens, without the commands themselves.
fn own_memory(world: &World) -> f64 {
    let kibibytes = |id: u32| {
        let is_belay = fs::read_link(format!("/proc/{id}/exe")).ok()? == fs::canonicalize(BINARY).ok()?;
        let rollup = fs::read_to_string(format!("/proc/{id}/smaps_rollup")).ok().filter(|_| is_belay)?;
        rollup.lines().find_map(|line| line.strip_prefix("Pss:")?.trim().strip_suffix(" kB")?.parse::<f64>().ok())
    };
    world.process_ids().into_iter().filter_map(kibibytes).sum::<f64>() / 1024.0
}

fn run(count: usize) -> Cost {
    let world = World::new();
    world.put("a", "");
    world.commit_all();
    let mut parts = 0;
    let model = Model::answering(move |request| match (request.first_message().contains(LEAD), request.turn()) {
        (true, 0) => (1..count).fold(writer("PART"), |reply, _| reply.and(writer("PART"))),
        (false, 0) => {
            parts += 1;
            command(&format!("echo done > part{parts}; sleep 1"))
        }
        _ => say("Done."),
    });
    let started = Instant::now();
    let mut child = world.start(&model, &[]);
    std::thread::sleep(Duration::from_millis(700));
    let mebibytes = own_memory(&world);
    assert!(child.wait().unwrap().success());
    let seconds = started.elapsed().as_secs_f64();
    assert!((1..=count).all(|part| world.has(&format!("part{part}"))));
    Cost { seconds, mebibytes }
}

/// The time of eight over that of one, and the memory that each further one adds. Both are medians.
pub fn eight_over_one() -> (f64, f64) {
    let median = |mut figures: Vec<f64>| {
        figures.sort_by(f64::total_cmp);
        figures[figures.len() / 2]
    };
    let pair = |_| {
        let (one, eight) = (run(1), run(8));
        println!("  one delegate {:.2} s, eight {:.2} s", one.seconds, eight.seconds);
        (eight.seconds / one.seconds, (eight.mebibytes - one.mebibytes) / 7.0)
    };
    let (times, memory) = (0..ROUNDS).map(pair).unzip();
    (median(times), median(memory))
}
