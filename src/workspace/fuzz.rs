//! A table of git's refs.

use std::io::BufReader;

use super::reftable::find_in;
use crate::fuzz::{Target, piece_size};

pub const TABLES: Target = Target {
    seeds: &[
        b"REFT\x01\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0r\0\0\x3a\0\x23HEAD\x03\x11refs/heads/feat/x\0\0\x1c\0\x01\
          \0\0r\0\0\x24\0\x21main\0twenty bytes of id..\0\0\x04\0\x01",
    ],
    run: |input| {
        for name in ["HEAD", "main"] {
            assert_eq!(find_in(input, name), find_in(BufReader::with_capacity(piece_size(input), input), name));
        }
    },
};
