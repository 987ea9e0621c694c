use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::context::{Audience, Context, display};
use super::image::{self, Format};
use super::plan::{Action, Plan};
use super::rejection::Rejection;
use super::tool::BuiltIn;
use super::walk;
use super::window::{MOST_LINE_CHARS, USUAL_LINES, Window};
use crate::change::ContentId;
use crate::protocol::{Ending, Outcome, Risk, Status};
use crate::redact::Redactor;
use crate::shell;
use crate::text::encoding::{self, Document};
use crate::text::{self, lines, notebook};
use crate::workspace::Access;

/// A larger file is streamed rather than loaded.
const MOST_LOADED_BYTES: u64 = 16 << 20;
/// Most of a large notebook is plots, which are left out.
const MOST_NOTEBOOK_BYTES: u64 = 64 << 20;
const NOTEBOOK_NOTE: &str = "A notebook, shown as cells. edit_file changes a cell's source as it is shown here; \
    to add or remove cells, run a script.";

/// Read a text file, notebook or image. Each line comes after its number and a tab.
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
    const MAIN_ARGUMENT: Option<&str> = Some("path");
    const WRITES: bool = false;
    const ONLY_READS: bool = true;

    fn plan(&mut self, context: &Context) -> Result<Plan, Rejection> {
        if let Some(respaced) = text::with_narrow_space(&self.path)
            && !context.tree().exists(&self.path)
            && context.tree().exists(&respaced)
        {
            self.path = respaced;
        }
        let (context, name) = context.resolve("path", &mut self.path, Access::Read)?;
        let first = self.offset.unwrap_or(1).max(1);
        self.offset = Some(first);
        if context.audience == Audience::Model {
            self.limit.get_or_insert(USUAL_LINES);
        }
        let reading =
            Reading { context: context.clone(), name: name.clone(), first, limit: self.limit.unwrap_or(usize::MAX) };
        Ok(Plan::on(&context, &name, Risk::Read, Action::Read(Box::new(move |cancel| reading.outcome(cancel)))))
    }
}

struct Reading {
    context: Context,
    name: PathBuf,
    first: usize,
    limit: usize,
}

impl Reading {
    fn outcome(&self, cancel: &CancellationToken) -> Outcome {
        self.read(cancel).unwrap_or_else(|error| {
            let why = match error.kind() {
                io::ErrorKind::NotFound => walk::missing(&self.name, &self.context),
                _ => format!("{} cannot be read: {error}.", display(&self.name)),
            };
            Outcome::noted(Status::Failed, why)
        })
    }

    fn read(&self, cancel: &CancellationToken) -> io::Result<Outcome> {
        let shown = display(&self.name);
        let metadata = self.context.tree().metadata(&self.name)?;
        if !metadata.is_file() {
            let what =
                if metadata.is_dir() { "a folder; use list_files" } else { "a pipe, socket or device, not a file" };
            return Ok(Outcome::noted(Status::Failed, format!("{shown} is {what}.")));
        }
        let size = text::byte_size(metadata.len());
        let binary = || self.binary(&size);
        let mut file = BufReader::with_capacity(1 << 16, self.context.tree().open(&self.name)?);
        let is_for_model = self.context.audience == Audience::Model;
        if let Some(format) = Format::of(file.fill_buf()?).filter(|_| is_for_model) {
            return Ok(self.image(file, format, &size));
        }
        if is_for_model && file.fill_buf()?.starts_with(b"%PDF-") {
            return Ok(self.pdf(&size));
        }
        if encoding::is_binary(file.fill_buf()?) {
            return Ok(binary());
        }
        let is_notebook = is_for_model && notebook::is_named(&self.name);
        let most_loaded = if is_notebook { MOST_NOTEBOOK_BYTES } else { MOST_LOADED_BYTES };
        if metadata.len() > most_loaded {
            if !is_for_model {
                return Ok(Outcome::output("").cut_short(format!("{shown} is over 16 MB.")));
            }
            let mut window = Window::new(self.first, self.limit);
            stream(&mut file, &mut window, self.context.redactor(), cancel)?;
            return Ok(window.finish(&size));
        }
        let mut bytes = Vec::new();
        file.take(2 * most_loaded).read_to_end(&mut bytes)?;
        let Some(Document { text, .. }) = Document::decode(&bytes) else { return Ok(binary()) };
        if is_notebook && let Some(cells) = self.context.notebook_cells(&text) {
            return Ok(self.for_model(&cells, ContentId::of(&bytes), cancel).note(NOTEBOOK_NOTE));
        }
        Ok(if is_for_model { self.for_model(&text, ContentId::of(&bytes), cancel) } else { self.for_rule(&text) })
    }

    fn binary(&self, size: &str) -> Outcome {
        let ending = self.name.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_image = ["avif", "bmp", "heic", "heif", "ico", "tif", "tiff"].contains(&ending.as_str());
        let advice = if is_image && self.context.takes_images { " To look at it, convert it to PNG." } else { "" };
        let shown = display(&self.name);
        Outcome::output("").cut_short(format!("{shown} is a binary file of {size}; its content is not shown.{advice}"))
    }

    fn image(&self, file: impl Read, format: Format, size: &str) -> Outcome {
        let shown = display(&self.name);
        if !self.context.takes_images {
            let note =
                format!("{shown} is a {} image of {size}. It is not shown: {}.", format.name(), image::NOT_TAKEN);
            return Outcome::output("").cut_short(note);
        }
        match image::fit_file(file) {
            Ok(fitted) => {
                let note = format!("{shown} is {}.", fitted.description);
                Outcome { images: vec![fitted.image], ..Outcome::noted(Status::Ok, note) }
            }
            Err(why) => Outcome::noted(Status::Failed, format!("{shown} is not shown: {why}.")),
        }
    }

    fn pdf(&self, size: &str) -> Outcome {
        let shown = display(&self.name);
        let path = shell::quote(&if shown.starts_with('-') { format!("./{shown}") } else { shown.clone() });
        let mut note = format!(
            "{shown} is a PDF of {size}. For its text, run `pdftotext -layout {path} -` (from poppler-utils), \
             or use Python's pypdf."
        );
        if self.context.takes_images {
            note += &format!(
                " To look at page 1, run `pdftoppm -png -r 100 -f 1 -singlefile {path} /tmp/page` and read /tmp/page.png."
            );
        }
        Outcome::output("").cut_short(note)
    }

    fn for_model(&self, text: &str, content: ContentId, cancel: &CancellationToken) -> Outcome {
        // As a whole, because a window may begin inside a private key.
        let Some(masked) = self.context.redactor().mask_unless(text, &|| cancel.is_cancelled()) else {
            return Outcome::noted(Status::Cancelled, Ending::Stopped.to_string());
        };
        let all = lines::split(&masked);
        let mut window = Window::new(self.first, self.limit);
        window.fill(&all);
        self.context.seen.read(&self.name, content, window.seen(), all.len());
        if all.is_empty() {
            return Outcome::noted(Status::Ok, format!("{} is empty.", display(&self.name)));
        }
        window.finish(&text::count(all.len(), "line"))
    }

    fn for_rule(&self, text: &str) -> Outcome {
        let text = lines::to_lf(text);
        let mut rest = text.split_inclusive('\n').skip(self.first - 1);
        let outcome = Outcome::output(rest.by_ref().take(self.limit).collect::<String>());
        if rest.next().is_some() { outcome.cut_short("`limit` leaves lines out.") } else { outcome }
    }
}

fn stream(
    file: &mut impl BufRead,
    window: &mut Window,
    redactor: &Redactor,
    cancel: &CancellationToken,
) -> io::Result<()> {
    for _ in 0..window.skipped() {
        if file.skip_until(b'\n')? == 0 || cancel.is_cancelled() {
            return Ok(());
        }
    }
    let mut line = Vec::new();
    while file.by_ref().take(5 * MOST_LINE_CHARS as u64).read_until(b'\n', &mut line)? > 0 {
        // A long line is masked before the window cuts it, or half a secret would be left.
        if !window.add(&redactor.mask(&String::from_utf8_lossy(&line))) || cancel.is_cancelled() {
            break;
        }
        if !line.ends_with(b"\n") {
            file.skip_until(b'\n')?;
        }
        line.clear();
    }
    Ok(())
}
