use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::window::{MOST_LINE_CHARS, Window};
use super::{Action, BuiltIn, Context, Plan, Rejection, display, walk};
use crate::change::ContentId;
use crate::protocol::{Outcome, Risk, Status};
use crate::text::encoding::{self, Document};
use crate::text::{self, lines};
use crate::workspace::{Access, disk};

/// A larger file is streamed rather than loaded.
const MOST_LOADED_BYTES: u64 = 16 << 20;

/// Read a text file. Each line comes after its number and a tab.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadFile {
    path: String,
    /// First line, from 1
    offset: Option<usize>,
    /// Number of lines
    #[schemars(range(min = 1))]
    limit: Option<usize>,
}

impl BuiltIn for ReadFile {
    const NAME: &str = "read_file";
    const WRITES: bool = false;
    const ONLY_READS: bool = true;

    fn plan(&mut self, context: &Context) -> Result<Plan, Rejection> {
        let name = context.resolve("path", &mut self.path, Access::Read)?;
        let first = self.offset.unwrap_or(1).max(1);
        let window = Window::new(first, *self.limit.get_or_insert(2000));
        self.offset = Some(first);
        let (context, path) = (context.clone(), name.clone());
        let read = move |cancel: &CancellationToken| {
            read(&path, window, &context, cancel).unwrap_or_else(|error| {
                let why = match error.kind() {
                    io::ErrorKind::NotFound => walk::missing(&path, &context),
                    _ => format!("{} cannot be read: {error}.", display(&path)),
                };
                Outcome::noted(Status::Failed, why)
            })
        };
        Ok(Plan::on(&name, Risk::Read, Action::Read(Box::new(read))))
    }
}

fn read(name: &Path, mut window: Window, context: &Context, cancel: &CancellationToken) -> io::Result<Outcome> {
    let (absolute, shown) = (context.absolute(name), display(name));
    let metadata = absolute.symlink_metadata()?;
    if !metadata.is_file() {
        let what = if metadata.is_dir() { "a folder; use list_files" } else { "a pipe, socket or device, not a file" };
        return Ok(Outcome::noted(Status::Failed, format!("{shown} is {what}.")));
    }
    let size = text::byte_size(metadata.len());
    let binary =
        || Outcome::noted(Status::Ok, format!("{shown} is a binary file of {size}; its content is not shown."));
    let mut file = BufReader::with_capacity(1 << 16, disk::open(&absolute)?);
    if encoding::is_binary(file.fill_buf()?) {
        return Ok(binary());
    }
    if metadata.len() > MOST_LOADED_BYTES {
        let has_more = stream(&mut file, &mut window, cancel)?;
        return Ok(window.finish(has_more, &size));
    }
    let mut bytes = Vec::new();
    file.take(2 * MOST_LOADED_BYTES).read_to_end(&mut bytes)?;
    let Some(document) = Document::decode(&bytes) else { return Ok(binary()) };
    // As a whole, because a window may begin inside a private key.
    let masked = context.redactor().mask(&document.text);
    let all = lines::split(&masked);
    let has_more = !all.iter().skip(window.first - 1).all(|line| window.add(line));
    let seen = if window.cut_lines == 0 { window.first - 1..window.first - 1 + window.shown } else { 0..0 };
    context.seen.read(name, ContentId::of(&bytes), seen, all.len());
    if all.is_empty() {
        return Ok(Outcome::noted(Status::Ok, format!("{shown} is empty.")));
    }
    Ok(window.finish(has_more, &text::count(all.len(), "line")))
}

fn stream(file: &mut impl BufRead, window: &mut Window, cancel: &CancellationToken) -> io::Result<bool> {
    for _ in 1..window.first {
        if file.skip_until(b'\n')? == 0 || cancel.is_cancelled() {
            return Ok(false);
        }
    }
    let mut line = Vec::new();
    while file.by_ref().take(5 * MOST_LINE_CHARS as u64).read_until(b'\n', &mut line)? > 0 {
        if !window.add(&String::from_utf8_lossy(&line)) {
            return Ok(true);
        }
        if !line.ends_with(b"\n") {
            file.skip_until(b'\n')?;
        }
        line.clear();
    }
    Ok(false)
}
