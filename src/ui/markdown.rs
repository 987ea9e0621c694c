//! Markdown as it streams. Each top-level block is drawn by itself, so only the last ones are ever
//! drawn again, and the result does not depend on how the text was cut into chunks.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use ratatui::style::{Modifier, Style};
use ratatui::text::Span;

use super::highlight::{Highlighter, styled};
use super::paint::{self, Row, Spans, span};
use super::theme;

const OPTIONS: Options = Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH).union(Options::ENABLE_TASKLISTS);
/// Deeper margins would leave no room for the text.
const MOST_MARGINS: usize = 8;

#[derive(Default)]
pub struct Markdown {
    pub rows: Vec<Row>,
    width: usize,
    drawn_bytes: usize,
    /// The source that can no longer change its meaning, and the rows that it made.
    settled_bytes: usize,
    settled_rows: usize,
    code: Vec<Code>,
}

/// A code block that may still be growing: its finished lines are coloured once.
struct Code {
    language: String,
    margin_width: usize,
    text: String,
    rows: Vec<Row>,
    lines: usize,
    highlighter: Highlighter,
}

fn block_starts(source: &str) -> Vec<usize> {
    let mut starts = Vec::new();
    let mut depth = 0;
    for (event, range) in Parser::new_ext(source, OPTIONS).into_offset_iter() {
        if depth == 0 {
            starts.push(source[..range.start].rfind('\n').map_or(0, |at| at + 1));
        }
        depth += i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
    }
    starts.dedup();
    starts
}

pub fn code_blocks(source: &str) -> Vec<String> {
    let mut blocks = Vec::<String>::new();
    let mut is_inside = false;
    for event in Parser::new_ext(source, OPTIONS) {
        match (event, blocks.last_mut()) {
            (Event::Start(Tag::CodeBlock(_)), _) => {
                is_inside = true;
                blocks.push(String::new());
            }
            (Event::Text(text), Some(block)) if is_inside => block.push_str(&text),
            _ => is_inside = false,
        }
    }
    blocks
}

impl Markdown {
    /// `source` is the same text as last time, or a longer one.
    pub fn update(&mut self, source: &str, width: usize) {
        if width != self.width {
            *self = Self { width, ..Self::default() };
        }
        if std::mem::replace(&mut self.drawn_bytes, source.len()) == source.len() {
            return;
        }
        self.rows.truncate(self.settled_rows);
        let offset = self.settled_bytes;
        let open = &source[self.settled_bytes..];
        let starts = block_starts(open);
        let mut earlier_code = std::mem::take(&mut self.code);
        for (at, &start) in starts.iter().enumerate() {
            let end = starts.get(at + 1).copied().unwrap_or(open.len());
            if !self.rows.is_empty() {
                self.rows.push(Row::default());
            }
            let mut block = Block {
                width,
                rows: &mut self.rows,
                earlier_code: &mut earlier_code,
                code: &mut self.code,
                state: State::default(),
            };
            let source = &open[start..end];
            for (event, range) in Parser::new_ext(source, OPTIONS).into_offset_iter() {
                match event {
                    // In talk about code, this is `__init__` far more often than bold text.
                    Event::Start(Tag::Strong) | Event::End(TagEnd::Strong)
                        if source[range.start..].starts_with("__") =>
                    {
                        block.text("__", theme::PLAIN)
                    }
                    event => block.take(event),
                }
            }
            block.end_line();
            // Until the next block's first two lines are whole, it may yet turn out to belong to this one:
            // only the second makes a table.
            if open[end..].matches('\n').nth(1).is_some() {
                self.settled_bytes = offset + end;
                self.settled_rows = self.rows.len();
            }
        }
    }
}

#[derive(Default)]
struct State {
    line: Spans,
    styles: Vec<Style>,
    /// For each open quote or item: the margin of its next row, and of the rows after.
    margins: Vec<[Span<'static>; 2]>,
    numbers: Vec<Option<u64>>,
    links: Vec<String>,
    code: Option<OpenCode>,
    table: Vec<Vec<Spans>>,
}

#[derive(Default)]
struct OpenCode {
    language: String,
    text: String,
}

struct Block<'a> {
    width: usize,
    rows: &'a mut Vec<Row>,
    earlier_code: &'a mut Vec<Code>,
    code: &'a mut Vec<Code>,
    state: State,
}

impl Block<'_> {
    fn text(&mut self, text: &str, style: Style) {
        let style = self.state.styles.iter().fold(theme::PLAIN, |all, each| all.patch(*each)).patch(style);
        self.state.line.push(span(text, style));
    }

    fn margins(&mut self) -> [Spans; 2] {
        let margins =
            [0, 1].map(|row| self.state.margins.iter().take(MOST_MARGINS).map(|margin| margin[row].clone()).collect());
        for margin in &mut self.state.margins {
            margin[0] = margin[1].clone();
        }
        margins
    }

    fn end_line(&mut self) {
        if !self.state.line.is_empty() {
            let [first, rest] = self.margins();
            self.rows.extend(paint::wrap(&std::mem::take(&mut self.state.line), self.width, &first, &rest));
        }
    }

    fn take(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Text(text) => match &mut self.state.code {
                Some(code) => code.text.push_str(&text),
                None => self.text(&text, theme::PLAIN),
            },
            Event::Code(code) => self.text(&code, theme::ACCENT),
            Event::Html(html) | Event::InlineHtml(html) => {
                for line in html.split_inclusive('\n') {
                    self.text(line.trim_end_matches('\n'), theme::PLAIN);
                    if line.ends_with('\n') {
                        self.end_line();
                    }
                }
            }
            // Models break lines where they mean to.
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Rule => self.text(&"─".repeat(self.width.min(24)), theme::DIM),
            Event::TaskListMarker(done) => self.text(if done { "[x] " } else { "[ ] " }, theme::DIM),
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag) {
        let with = |modifier| theme::PLAIN.add_modifier(modifier);
        match tag {
            Tag::Emphasis => self.state.styles.push(with(Modifier::ITALIC)),
            Tag::Strong | Tag::TableHead => self.state.styles.push(theme::BOLD),
            Tag::Strikethrough => self.state.styles.push(with(Modifier::CROSSED_OUT)),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => self.state.links.push(dest_url.into_string()),
            Tag::TableRow | Tag::TableCell => {}
            block => {
                self.end_line();
                match block {
                    Tag::Heading { .. } => self.state.styles.push(with(Modifier::BOLD | Modifier::UNDERLINED)),
                    Tag::BlockQuote(_) => self.state.margins.push([span("> ", theme::DIM), span("> ", theme::DIM)]),
                    Tag::List(first) => self.state.numbers.push(first),
                    Tag::Item => {
                        let number = self.state.numbers.last_mut().and_then(|number| number.replace((*number)? + 1));
                        let bullet = span(number.map_or("• ".into(), |number| format!("{number}. ")), theme::PLAIN);
                        self.state.margins.push([bullet.clone(), Span::raw(" ".repeat(bullet.width()))]);
                    }
                    Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                        let language = info.split([' ', ',']).next().unwrap_or_default().into();
                        self.state.code = Some(OpenCode { language, text: String::new() });
                    }
                    Tag::CodeBlock(CodeBlockKind::Indented) => self.state.code = Some(OpenCode::default()),
                    Tag::Table(_) => self.state.table = vec![Vec::new()],
                    _ => {}
                }
            }
        }
    }

    fn close(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => _ = self.state.styles.pop(),
            TagEnd::Link | TagEnd::Image => {
                // The address is always shown: a label could say anything.
                let address = self.state.links.pop().unwrap_or_default();
                if self.state.line.last().is_none_or(|label| label.content != address) {
                    self.text(&format!(" ({address})"), theme::DIM);
                }
            }
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.state.line);
                if let Some(row) = self.state.table.last_mut() {
                    row.push(cell);
                }
            }
            TagEnd::TableHead | TagEnd::TableRow => {
                self.state.styles.clear();
                self.state.table.push(Vec::new());
            }
            TagEnd::Table => self.table(),
            TagEnd::CodeBlock => self.code_block(),
            block => {
                self.end_line();
                match block {
                    TagEnd::Heading(_) => _ = self.state.styles.pop(),
                    TagEnd::BlockQuote(_) | TagEnd::Item => _ = self.state.margins.pop(),
                    TagEnd::List(_) => _ = self.state.numbers.pop(),
                    _ => {}
                }
            }
        }
    }

    fn code_block(&mut self) {
        let Some(OpenCode { language, text }) = self.state.code.take() else { return };
        let [_, mut margin] = self.margins();
        let continued = [&margin[..], &[span("↪", theme::DIM)]].concat();
        margin.push(span("  ", theme::PLAIN));
        let margin_width = paint::width_of(&margin);
        let has_grown = |code: &Code| {
            code.language == language && code.margin_width == margin_width && text.starts_with(&code.text)
        };
        let mut code = match self.earlier_code.iter().position(has_grown) {
            Some(at) => self.earlier_code.remove(at),
            None => Code {
                highlighter: Highlighter::for_language(&language),
                language,
                margin_width,
                text: String::new(),
                rows: Vec::new(),
                lines: 0,
            },
        };
        let (whole, partial) = text.split_at(text.rfind('\n').map_or(0, |at| at + 1));
        let fresh = whole[code.text.len()..].lines().collect::<Vec<_>>();
        let first = code.lines;
        for (at, line) in fresh.iter().enumerate() {
            let colours =
                code.highlighter.colours(first + at, |number| fresh.get(number.wrapping_sub(first)).unwrap_or(&""));
            code.rows.extend(paint::wrap_exactly(
                &styled(line, theme::PLAIN, &[colours]),
                self.width,
                &margin,
                &continued,
            ));
        }
        code.lines += fresh.len();
        code.text.push_str(&whole[code.text.len()..]);
        self.rows.extend(code.rows.iter().cloned());
        if !partial.is_empty() {
            self.rows.extend(paint::wrap_exactly(&[partial.into()], self.width, &margin, &continued));
        }
        self.code.push(code);
    }

    fn table(&mut self) {
        let mut table = std::mem::take(&mut self.state.table);
        table.pop();
        let [_, margin] = self.margins();
        let columns = table.first().map_or(0, Vec::len);
        let widest =
            |column: usize| table.iter().filter_map(|row| row.get(column)).map(|cell| paint::width_of(cell)).max();
        let mut widths: Vec<_> =
            (0..columns).map(|column| widest(column).unwrap_or(0).clamp(1, self.width.max(1))).collect();
        let room = self.width.saturating_sub(paint::width_of(&margin) + 3 * columns.saturating_sub(1));
        while widths.iter().sum::<usize>() > room
            && let Some(width) = widths.iter_mut().filter(|width| **width > 2).max()
        {
            *width -= 1;
        }
        for (at, row) in table.iter().enumerate() {
            let cells: Vec<_> =
                row.iter().zip(&widths).map(|(cell, &width)| paint::wrap(cell, width, &[], &[])).collect();
            for line in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
                let mut spans = margin.clone();
                for (column, (cell, &width)) in cells.iter().zip(&widths).enumerate() {
                    spans.extend((column > 0).then(|| span(" │ ", theme::DIM)));
                    spans.extend(paint::spread(cell.get(line).map_or(&[], |row| &row.spans), &[], width));
                }
                self.rows.push(spans.into());
            }
            if at == 0 {
                let rule = widths.iter().map(|&width| "─".repeat(width)).collect::<Vec<_>>().join("─┼─");
                self.rows.push(margin.iter().cloned().chain([span(rule, theme::DIM)]).collect());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = "Title\n===\n\nSome **bold** `code` and a [link](http://a).\n#no heading\n\n1. one\n   - deep\n\n2. two\n\n\
        | a | b |\n|---|---|\n| 1 | long words here |\n\n```rust\nfn main() {\n    /* a\n    b */\n}\n```\n> quoted\n\n<tag>\nend";

    #[test]
    fn blocks_are_laid_out() {
        let mut markdown = Markdown::default();
        markdown.update(SAMPLE, 18);
        let rows: Vec<_> = markdown.rows.iter().map(|row| row.to_string().trim_end().to_owned()).collect();
        let wanted = "Title\n\nSome bold code and\na link (http://a).\n#no heading\n\n1. one\n   • deep\n2. two\n\na │ b\n\
            ──┼───────────────\n1 │ long words\n  │ here\n\n  fn main() {\n      /* a\n      b */\n  }\n\n> quoted\n\n<tag>\nend";
        assert_eq!(rows.join("\n"), wanted);
    }

    #[test]
    fn underscores_in_names_stay() {
        let mut markdown = Markdown::default();
        markdown.update("See __init__.py, **now**.", 40);
        assert_eq!(markdown.rows[0].to_string(), "See __init__.py, now.");
    }

    #[test]
    fn what_began_as_a_table_may_turn_out_to_be_text() {
        let text = "a\n| b |\n|-| c\n";
        let mut whole = Markdown::default();
        let mut streamed = Markdown::default();
        whole.update(text, 30);
        streamed.update(&text[..11], 30);
        streamed.update(text, 30);
        assert_eq!(streamed.rows, whole.rows);
    }

    #[test]
    fn chunking_makes_no_difference() {
        let mut whole = Markdown::default();
        let mut random = fastrand::Rng::with_seed(2);
        whole.update(SAMPLE, 30);
        for most in 1..30 {
            let mut streamed = Markdown::default();
            let mut end = 0;
            while end < SAMPLE.len() {
                end = (end + random.usize(1..=most)).min(SAMPLE.len());
                streamed.update(&SAMPLE[..end], 30);
            }
            assert_eq!(streamed.rows, whole.rows);
        }
    }
}
