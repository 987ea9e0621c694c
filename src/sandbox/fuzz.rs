//! What a command prints: on its way to the model, and as the source of hints.

use super::complaints;
use crate::fuzz::{Target, texts};
use crate::text::routine;

pub const OUTPUT: Target = Target {
    seeds: &[
        b"touch: cannot touch '/etc/a': Read-only file system\nsh: 1: cannot create out/a: Permission denied\n",
        b"failed to open `/var/a`\n\nCaused by:\n  Operation not permitted (os error 1)\n",
        b"a.py .... [ 12%]\n[###   ] 3/8 45%\n[####  ] 4/8 50%\nChecking a v1.0\nCompiling a\nCompiling b\n+ a==1\n",
    ],
    run: |input| {
        let [output] = texts(input);
        for path in complaints::find(&output, &|_| false).into_iter().filter_map(|complaint| complaint.path) {
            assert!(output.contains(&path));
        }
        assert!(complaints::refusals_in(&output).lines().all(|line| output.contains(line)));

        let long = output.repeat(4);
        assert!(routine::condense(&long, usize::MAX).is_none_or(|condensed| condensed.len() < long.len()));
    },
};
