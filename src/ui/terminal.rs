//! Takes the terminal over, and gives it back as it was: on quit, on a signal and on a panic.

use std::io::{self, BufWriter, Stdout, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, ensure};
use crossterm::event::{
    DisableBracketedPaste, DisableFocusChange, EnableBracketedPaste, EnableFocusChange, KeyboardEnhancementFlags,
    PopKeyboardEnhancementFlags, PushKeyboardEnhancementFlags,
};
use crossterm::style::Print;
use crossterm::terminal::{
    self, BeginSynchronizedUpdate, EndSynchronizedUpdate, EnterAlternateScreen, LeaveAlternateScreen,
};
use crossterm::{cursor, execute, queue};
use ratatui::backend::CrosstermBackend;
use ratatui::{Frame, Terminal};
use rustix::event::{PollFd, PollFlags};

use super::theme::Palette;

/// The panic hook has no other way to know.
static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// Buttons and the wheel only: crossterm's own switch would also wake Belay for every movement.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1000l";
const KEEP_TITLE: &str = "\x1b[22;2t";
const RESTORE_TITLE: &str = "\x1b]2;\x1b\\\x1b[23;2t";

pub struct Screen {
    has_mouse: bool,
    palette: Palette,
    terminal: Terminal<CrosstermBackend<BufWriter<Stdout>>>,
}

fn take() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    IS_TAKEN.store(true, Ordering::SeqCst);
    // Terminals that know the last of these can tell Shift-Enter from Enter; the rest ignore it.
    let distinct_keys = PushKeyboardEnhancementFlags(KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES);
    execute!(
        io::stdout(),
        EnterAlternateScreen,
        EnableBracketedPaste,
        EnableFocusChange,
        Print(KEEP_TITLE),
        distinct_keys
    )
}

fn give_back() {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        // Nothing can be done about a terminal that has gone.
        let _ = execute!(
            io::stdout(),
            EndSynchronizedUpdate,
            PopKeyboardEnhancementFlags,
            DisableBracketedPaste,
            DisableFocusChange,
            Print(MOUSE_OFF),
            Print(RESTORE_TITLE),
            LeaveAlternateScreen,
            cursor::Show
        );
        let _ = terminal::disable_raw_mode();
    }
}

/// A terminal that closes signals only its session's leader, and crossterm would read from it for ever.
fn signal_hang_up() {
    let terminal = io::stdin();
    let mut watched = [PollFd::new(&terminal, PollFlags::empty())];
    if rustix::io::retry_on_intr(|| rustix::event::poll(&mut watched, None)).is_ok()
        && watched[0].revents().contains(PollFlags::HUP)
    {
        let _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::HUP);
    }
}

impl Screen {
    pub fn enter(palette: Palette) -> io::Result<Self> {
        static FIRST_TIME: Once = Once::new();
        if !FIRST_TIME.is_completed() {
            crate::threads::spawn(signal_hang_up)?;
        }
        FIRST_TIME.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                give_back();
                report(panic);
                // A panic on any thread ends Belay, rather than leave a screen with no agent behind it.
                std::process::exit(1);
            }));
        });
        let screen = Self {
            has_mouse: false,
            palette,
            terminal: Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout())))?,
        };
        take().map(|()| screen)
    }

    pub fn draw(&mut self, paint: impl FnOnce(&mut Frame)) -> io::Result<()> {
        queue!(self.terminal.backend_mut(), BeginSynchronizedUpdate)?;
        self.terminal.draw(|frame| {
            paint(frame);
            self.palette.fit(frame.buffer_mut());
        })?;
        execute!(self.terminal.backend_mut(), EndSynchronizedUpdate)
    }

    pub fn set_palette(&mut self, palette: Palette) {
        self.palette = palette;
    }

    pub fn send(&mut self, sequences: &str) -> io::Result<()> {
        execute!(self.terminal.backend_mut(), Print(sequences))
    }

    pub fn set_mouse(&mut self, is_on: bool) -> io::Result<()> {
        self.has_mouse = is_on;
        self.send(if is_on { MOUSE_ON } else { MOUSE_OFF })
    }

    /// Lets something else have the terminal for a while.
    pub fn lend<T>(&mut self, borrower: impl FnOnce() -> T) -> io::Result<T> {
        give_back();
        let result = borrower();
        take()?;
        self.set_mouse(self.has_mouse)?;
        self.terminal.clear()?;
        Ok(result)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back();
    }
}

/// Returns when the shell continues Belay.
pub fn suspend() {
    let _ = rustix::process::kill_current_process_group(rustix::process::Signal::TSTP);
}

/// Runs the user's own command as their shell would, and returns its exit status.
pub fn run_command(line: &str, folder: &Path) -> anyhow::Result<i32> {
    let shell = std::env::var_os("SHELL").filter(|shell| Path::new(shell).is_file()).unwrap_or_else(|| "sh".into());
    writeln!(io::stdout(), "$ {}", crate::text::visible::visible(line))?;
    let mut command = std::process::Command::new(shell);
    let status = command.args(["-c", line]).current_dir(folder).status().context("cannot start your shell")?;
    // The screen would cover the reason before it could be read.
    if let Some(code) = status.code().filter(|code| !matches!(code, 0 | 130)) {
        write!(io::stdout(), "\nExit status {code}. Enter returns to Belay.")?;
        io::stdout().flush()?;
        io::stdin().read_line(&mut String::new())?;
    }
    Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()))
}

pub fn edit_text(text: &str) -> anyhow::Result<String> {
    let mut file = tempfile::Builder::new().prefix("belay-").suffix(".md").tempfile()?;
    file.write_all(text.as_bytes())?;
    open_editor(file.path(), text.lines().count().max(1))?;
    Ok(crate::config::read_text(file.path())?.unwrap_or_default().trim_end().into())
}

pub fn open_editor(path: &Path, line: usize) -> anyhow::Result<()> {
    let named = ["VISUAL", "EDITOR"]
        .into_iter()
        .filter_map(|name| std::env::var(name).ok())
        .find(|name| !name.trim().is_empty());
    let editor = named.unwrap_or_else(|| "vi".into());
    let program = editor.split_whitespace().next().and_then(|word| word.rsplit('/').next());
    let takes_line =
        matches!(program, Some("vi" | "vim" | "nvim" | "nano" | "emacs" | "emacsclient" | "micro" | "kak" | "hx"));
    let script = if takes_line { format!("{editor} +{line} \"$1\"") } else { format!("{editor} \"$1\"") };
    let status = std::process::Command::new("sh")
        .args(["-c", &script, "sh"])
        .arg(path)
        .status()
        .context("cannot start a shell")?;
    ensure!(status.success(), "`{editor}` failed ({status}). Set EDITOR to your editor.");
    Ok(())
}
