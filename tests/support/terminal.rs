//! The binary on a pty, read through a terminal emulator.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use regex::{Captures, Regex};

use super::{BINARY, Model, World, wait_until};

pub const ESCAPE: &str = "\x1b[27u";

pub struct Terminal {
    pub child: Box<dyn Child + Send + Sync>,
    pub master: Box<dyn MasterPty + Send>,
    /// The emulator, and every byte that it was sent.
    pub output: Arc<Mutex<(vt100::Parser, Vec<u8>)>>,
    keyboard: Box<dyn Write + Send>,
}

impl World {
    pub fn terminal(&self, arguments: &[&str], size: (u16, u16)) -> Terminal {
        self.terminal_of(BINARY, arguments, size)
    }

    pub fn terminal_of(&self, program: &str, arguments: &[&str], (cols, rows): (u16, u16)) -> Terminal {
        let pty = native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::new(program);
        command.env_clear();
        self.env.iter().for_each(|(name, value)| command.env(name, value));
        command.args(arguments);
        command.cwd(&self.project);
        let output = Arc::new(Mutex::new((vt100::Parser::new(rows, cols, 0), Vec::new())));
        let (mut reader, shared) = (pty.master.try_clone_reader().unwrap(), output.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                let mut output = shared.lock().unwrap();
                output.0.process(&buffer[..length]);
                output.1.extend(&buffer[..length]);
            }
        });
        Terminal {
            child: pty.slave.spawn_command(command).unwrap(),
            keyboard: pty.master.take_writer().unwrap(),
            master: pty.master,
            output,
        }
    }

    /// The screen, with "go" sent as the first task.
    pub fn screen(&self, model: &Model, flags: &[&str]) -> Terminal {
        self.idle_screen(model, &[&["go"], flags].concat())
    }

    pub fn idle_screen(&self, model: &Model, flags: &[&str]) -> Terminal {
        let terminal = self.terminal(&[flags, &model.flags()[..]].concat(), (140, 40));
        terminal.see(&["turns"]);
        terminal
    }
}

impl Terminal {
    pub fn text(&self) -> String {
        let output = self.output.lock().unwrap();
        output.0.screen().rows(0, u16::MAX).map(|row| format!("{}\n", row.trim_end())).collect()
    }

    pub fn bytes(&self) -> String {
        String::from_utf8_lossy(&self.output.lock().unwrap().1).into()
    }

    #[track_caller]
    pub fn see(&self, parts: &[&str]) {
        wait_until(|| parts.iter().all(|part| self.text().contains(part)), || format!("{parts:?} on\n{}", self.text()));
    }

    #[track_caller]
    pub fn until(&self, holds: impl FnMut() -> bool) {
        wait_until(holds, || format!("a condition, with\n{}", self.text()));
    }

    pub fn keys(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    pub fn say(&mut self, text: &str) {
        self.keys(&format!("{text}\r"));
    }

    /// Ends with the up arrow, which types nothing, so that the next letter does not make a word with these.
    pub fn keys_apart(&mut self, keys: &str) {
        self.keys(&format!("{keys}\x1b[A"));
    }

    pub fn paste(&mut self, text: &str) {
        self.keys(&format!("\x1b[200~{text}\x1b[201~"));
    }

    /// Waits until a hint such as `y approve` is lit, which shows that its key is live.
    #[track_caller]
    pub fn live(&self, hint: &str) {
        self.until(|| {
            let output = self.output.lock().unwrap();
            let screen = output.0.screen();
            let column = |row: String| Some(row[..row.find(hint)?].chars().count() as u16);
            (0..)
                .zip(screen.rows(0, u16::MAX))
                .any(|(y, row)| column(row).and_then(|x| screen.cell(y, x)).is_some_and(vt100::Cell::bold))
        });
    }

    /// Presses the key of a hint once it is live, and waits for it to act.
    #[track_caller]
    pub fn answer(&mut self, hint: &str) {
        self.live(hint);
        let frames = self.bytes().len();
        self.keys(&hint[..1]);
        self.until(|| self.bytes()[frames..].contains(|letter: char| letter == ' ' || !letter.is_ascii()));
    }

    /// What it last put on the clipboard.
    pub fn clipboard(&self) -> String {
        let encoded =
            self.bytes().rsplit_once("\x1b]52;c;").and_then(|(_, rest)| Some(rest.split_once('\x07')?.0.to_owned()));
        String::from_utf8(
            base64::Engine::decode(&base64::prelude::BASE64_STANDARD, encoded.unwrap_or_default()).unwrap(),
        )
        .unwrap()
    }

    pub fn resize(&self, cols: u16, rows: u16) {
        // The emulator cannot cope with shrinking, and Belay clears the screen on a resize anyway.
        self.output.lock().unwrap().0.set_size(60, 200);
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
    }

    /// The screen, with what differs from run to run blanked.
    pub fn snapshot(&self) -> String {
        self.until(|| self.bytes().rsplit("\x1b[?2026").next().is_some_and(|last| last.starts_with('l')));
        let varying = Regex::new(r" *\b(\d+ ms|\d+\.\d s|\d+:\d\d)\b *").unwrap();
        varying.replace_all(&self.text(), |found: &Captures| format!("{:^1$}", "~", found[0].len())).into()
    }

    pub fn exit_code(&mut self) -> u32 {
        self.child.wait().unwrap().exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}
