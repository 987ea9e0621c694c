//! Matching up to indentation, trailing space and typographic quotes.

use std::collections::BTreeMap;
use std::ops::Range;

use similar::DiffTag;

use crate::text::lines;

const BLANK: [char; 2] = [' ', '\t'];

fn plain(letter: char) -> char {
    match letter {
        '‘' | '’' | '‚' | '‛' => '\'',
        '“' | '”' | '„' | '‟' => '"',
        other => other,
    }
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches(BLANK).len()]
}

fn same(left: &str, right: &str) -> bool {
    left.chars().map(plain).eq(right.chars().map(plain))
}

/// The length of the start of `line` that reads as `wanted`.
fn prefix_length(line: &str, wanted: &str) -> Option<usize> {
    let mut letters = line.chars();
    let agrees = wanted.chars().all(|letter| letters.next().map(plain) == Some(plain(letter)));
    agrees.then(|| line.len() - letters.as_str().len())
}

/// Each start of `wanted` in `items`, overlapping ones too. It is Knuth, Morris and Pratt's search, because trying
/// each start takes quadratic time in a file whose lines repeat.
fn occurrences<T: PartialEq>(items: &[T], wanted: &[T]) -> Vec<usize> {
    if wanted.is_empty() {
        return (0..=items.len()).collect();
    }
    // For each length of a match, how much of it still matches after the least shift.
    let mut fallback = vec![0; wanted.len() + 1];
    let advance = |fallback: &[usize], mut matched: usize, item: &T| {
        while matched > 0 && wanted.get(matched) != Some(item) {
            matched = fallback[matched];
        }
        matched + usize::from(wanted[matched] == *item)
    };
    for (at, item) in wanted.iter().enumerate().skip(1) {
        fallback[at + 1] = advance(&fallback, fallback[at], item);
    }
    let mut starts = Vec::new();
    let mut matched = 0;
    for (at, item) in items.iter().enumerate() {
        matched = advance(&fallback, matched, item);
        if matched == wanted.len() {
            starts.push(at + 1 - matched);
        }
    }
    starts
}

/// Every place where `old` stands in `text`. A place that begins a line includes its indentation.
pub fn find(text: &str, old: &str) -> Vec<Range<usize>> {
    if old.trim().is_empty() {
        return Vec::new();
    }
    let wanted: Vec<_> = old.split('\n').collect();
    let have: Vec<_> = text.split('\n').collect();
    let offsets: Vec<_> = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let mut places = Vec::new();
    let [head, ref middle @ .., tail] = wanted[..] else {
        for (line, offset) in have.iter().zip(offsets) {
            places.extend(within(line, old).into_iter().map(|span| offset + span.start..offset + span.end));
        }
        return places;
    };
    let bare =
        |lines: &[&str]| -> Vec<String> { lines.iter().map(|line| line.trim().chars().map(plain).collect()).collect() };
    // The search leaves out the first line, so each result is the number of the line before the middle.
    for first in occurrences(&bare(&have[1..]), &bare(middle)) {
        let last = first + wanted.len() - 1;
        if last < have.len()
            && let Some(end) = tail_end(have[last], tail)
            && let Some(start) = head_start(have[first], head)
        {
            places.push(offsets[first] + start..offsets[last] + end);
        }
    }
    places
}

fn within(line: &str, wanted: &str) -> Vec<Range<usize>> {
    let letters: Vec<_> = line.chars().map(plain).collect();
    // What is longer than the line is not in it, however much longer.
    let sought: Vec<_> = wanted.trim().chars().take(letters.len() + 1).map(plain).collect();
    let starts = occurrences(&letters, &sought);
    if starts.is_empty() {
        return Vec::new();
    }
    let offsets: Vec<_> = line.char_indices().map(|(at, _)| at).chain([line.len()]).collect();
    let content = indent(line).len()..line.trim_end().len();
    let mut spans = Vec::new();
    for at in starts {
        let span = offsets[at]..offsets[at + sought.len()];
        let opens = span.start == content.start;
        let closes = span.end >= content.end;
        if (opens || !wanted.starts_with(BLANK)) && (closes || !wanted.ends_with(BLANK)) {
            spans.push(if opens { 0..span.end } else { span });
        }
    }
    spans
}

fn head_start(line: &str, wanted: &str) -> Option<usize> {
    if wanted.is_empty() {
        return Some(line.len());
    }
    if same(line.trim(), wanted.trim()) {
        return Some(0);
    }
    let content_end = line.trim_end().len();
    within(line, wanted).iter().find(|span| span.end >= content_end).map(|span| span.start)
}

fn tail_end(line: &str, wanted: &str) -> Option<usize> {
    if wanted.is_empty() {
        return Some(0);
    }
    let start = indent(line).len();
    let end = start + prefix_length(&line[start..], wanted.trim())?;
    (line[end..].trim().is_empty() || !wanted.ends_with(BLANK)).then_some(end)
}

/// `new` as the file would have it. `None` where `old` nests its lines differently from the file.
pub fn adapt(text: &str, place: Range<usize>, old: &str, new: &str) -> Option<String> {
    let opens_line = place.start == 0 || text[..place.start].ends_with('\n');
    // A model that curls the file's straight quotes curls its own too.
    let is_curly = |text: &str| text.chars().any(|letter| plain(letter) != letter);
    let straighten = |each: &str| {
        if is_curly(old) && !is_curly(&text[place.clone()]) {
            each.chars().map(plain).collect()
        } else {
            each.to_owned()
        }
    };
    let [old, new] = &[old, new].map(straighten);
    let [real, old, new] = [&text[place], old, new].map(|each| each.split('\n').collect::<Vec<_>>());
    let indents = Indents::learn(text, &real, &old, &new, opens_line)?;
    let mut out = Vec::new();
    for op in lines::compare(&old, &new) {
        let mut sources = op.old_range();
        for at in op.new_range() {
            let source = sources.next();
            let body = new[at].trim_start_matches(BLANK);
            out.push(match source {
                Some(source) if op.tag() == DiffTag::Equal => real[source].to_owned(),
                _ if body.is_empty() => String::new(),
                _ => {
                    let margin = if at == 0 && (!opens_line || indent(new[0]) == indent(old[0])) {
                        indent(real[0]).to_owned()
                    } else {
                        indents.translate(indent(new[at]))
                    };
                    margin + &source.map_or(body.to_owned(), |source| merge_line(real[source], old[source], body))
                }
            });
        }
    }
    Some(out.join("\n"))
}

/// Takes from `real` the start and the end of the line that `old` and `new` have in common.
fn merge_line(real: &str, old: &str, new: &str) -> String {
    let trailing = &real[real.trim_end().len()..];
    let [real, old, new] = [real.trim(), old.trim(), new].map(|line| line.chars().collect::<Vec<_>>());
    let head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let letters = real[..head].iter().chain(&new[head..new.len() - tail]).chain(&real[real.len() - tail..]);
    letters.collect::<String>() + if real.is_empty() { "" } else { trailing }
}

/// How the model's indentation maps to the file's.
struct Indents<'a> {
    known: BTreeMap<usize, &'a str>,
    model_step: usize,
    file_step: String,
}

fn width(indent: &str) -> usize {
    indent.chars().map(|blank| if blank == '\t' { 4 } else { 1 }).sum()
}

fn smallest_step(widths: impl Iterator<Item = usize>) -> Option<usize> {
    let mut widths: Vec<_> = widths.collect();
    widths.sort_unstable();
    widths.windows(2).map(|pair| pair[1] - pair[0]).filter(|&step| step > 1).min()
}

impl<'a> Indents<'a> {
    fn learn(text: &str, real: &[&'a str], old: &[&str], new: &[&str], opens_line: bool) -> Option<Self> {
        let mut known = BTreeMap::new();
        // The first line goes last and may disagree: models often leave its indentation out.
        for (at, (real, old)) in real.iter().zip(old).enumerate().rev() {
            if old.trim().is_empty() || (at == 0 && !opens_line) {
                continue;
            }
            let earlier = *known.entry(width(indent(old))).or_insert(indent(real));
            if width(earlier) != width(indent(real)) && (at > 0 || old.starts_with(BLANK)) {
                return None;
            }
        }
        if !known.values().map(|margin| width(margin)).is_sorted() {
            return None;
        }
        let margins = |lines: &[&str]| -> Vec<usize> {
            lines.iter().filter(|line| !line.trim().is_empty()).map(|line| width(indent(line))).collect()
        };
        let model_step = smallest_step(margins(old).into_iter().chain(margins(new))).unwrap_or(4);
        let uses_tabs = match known.values().find(|margin| !margin.is_empty()) {
            Some(margin) => margin.starts_with('\t'),
            None => text.contains("\n\t"),
        };
        let spaces = smallest_step(margins(real).into_iter())
            .or_else(|| smallest_step(margins(&text.lines().collect::<Vec<_>>()).into_iter()));
        let file_step = if uses_tabs { "\t".to_owned() } else { " ".repeat(spaces.unwrap_or(model_step)) };
        Some(Self { known, model_step, file_step })
    }

    fn translate(&self, margin: &str) -> String {
        let wanted = width(margin);
        if let Some((from, base)) = self.known.range(..=wanted).next_back() {
            let steps = (wanted - from) / self.model_step;
            let rest = (wanted - from) % self.model_step;
            return format!("{base}{}{}", self.file_step.repeat(steps), " ".repeat(rest));
        }
        self.known.first_key_value().map_or(margin.to_owned(), |(from, base)| {
            let less = (from - wanted).div_ceil(self.model_step) * self.file_step.len();
            base[..base.len().saturating_sub(less)].to_owned()
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_search_finds_what_trying_each_start_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let items: Vec<_> = (0..random.usize(..30)).map(|_| random.bool()).collect();
            let wanted: Vec<_> = (0..random.usize(..6)).map(|_| random.bool()).collect();
            let expected: Vec<_> = (0..=items.len()).filter(|&at| items[at..].starts_with(&wanted)).collect();
            assert_eq!(super::occurrences(&items, &wanted), expected, "{wanted:?} in {items:?}");
        }
    }
}
