//! A finding, with the lines of source that it points at.

use crate::{
    base::{Location, Source},
    finding::Finding,
};
use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, MietteError, MietteSpanContents,
    NamedSource, Report, SourceCode, SourceSpan, SpanContents,
};
use std::sync::Arc;

pub use miette::Severity;

/// Longer lines are generated or minified, and would fill the screen.
const LONGEST_LINE_SHOWN: usize = 400;
/// Places that are further apart get an excerpt each, as miette may print every line between two.
const MAX_LINES_APART: u32 = 12;

/// In colour, which the stream that it is written to strips where none is wanted.
pub fn render(finding: &Finding, severity: Severity) -> String {
    let message = finding.with_advice();
    let (headline, details) = message.split_once('\n').unwrap_or((&message, ""));
    let label = match (severity, finding.kind()) {
        (Severity::Warning, kind) if finding.is_warning() => format!("warning: {kind}"),
        (Severity::Warning, _) => "warning".into(),
        (_, kind) => kind.to_string(),
    };
    let headline = format!("{label}: {headline}");
    let is_beside = |at: &Location| {
        let is_near = |main: &Location| main.line.abs_diff(at.line) <= MAX_LINES_APART;
        finding.at.as_ref().is_some_and(|main| Arc::ptr_eq(&main.source, &at.source) && is_near(main))
    };
    let (beside, elsewhere): (Vec<_>, Vec<_>) =
        finding.related.iter().map(|(label, at)| (Some(label.clone()), at)).partition(|(_, at)| is_beside(at));

    let mut text = excerpt(headline, severity, finding.at.iter().map(|at| (None, at)).chain(beside).collect());
    for (label, at) in elsewhere {
        text += &excerpt(label.unwrap_or_default(), Severity::Advice, vec![(None, at)]);
    }
    text.extend(details.lines().map(|line| format!("  {line}\n")));
    text
}

/// `places` are all in one file.
fn excerpt(mut message: String, severity: Severity, places: Vec<(Option<String>, &Location)>) -> String {
    let mut labels: Vec<LabeledSpan> = Vec::new();
    for (index, (label, at)) in places.iter().enumerate() {
        let Some(span) = span(at) else {
            message += &format!(" ({at})");
            continue;
        };
        let overlaps = |other: &&mut LabeledSpan| {
            span.offset() < other.offset() + other.len() && other.offset() < span.offset() + span.len()
        };
        match labels.iter_mut().find(overlaps) {
            // miette would draw it past the end of the other, where it points at nothing.
            Some(other) => {
                let texts: Vec<&str> = other.label().into_iter().chain(label.as_deref()).collect();
                other.set_label((!texts.is_empty()).then(|| texts.join("; ")));
            }
            None if index == 0 => labels.push(LabeledSpan::new_primary_with_span(label.clone(), span)),
            None => labels.push(LabeledSpan::new_with_span(label.clone(), span)),
        }
    }
    let mut report = Report::new(MietteDiagnostic::new(message).with_severity(severity).with_labels(labels));
    if let Some((_, Location { source, .. })) = places.first() {
        report =
            report.with_source_code(NamedSource::new(source.path.display().to_string(), Tail::new(source, &places)));
    }
    let handler =
        GraphicalReportHandler::new_themed(GraphicalTheme::unicode()).with_wrap_lines(false).with_context_lines(1);
    let mut text = String::new();
    if handler.render_report(&mut text, report.as_ref()).is_err() {
        text = format!("  {report}\n");
    }
    text.trim_start_matches('\n').into()
}

/// A source from just above some places. miette would count the lines of the whole for each of them.
struct Tail {
    source: Arc<Source>,
    /// The lines and the bytes before it.
    lines: usize,
    start: usize,
}

impl Tail {
    fn new(source: &Arc<Source>, places: &[(Option<String>, &Location)]) -> Self {
        let lines = places.iter().map(|(_, at)| at.line.saturating_sub(3) as usize).min().unwrap_or(0);
        Self { source: source.clone(), lines, start: source.text.split_inclusive('\n').take(lines).map(str::len).sum() }
    }
}

impl SourceCode for Tail {
    fn read_span(
        &self,
        span: &SourceSpan,
        before: usize,
        after: usize,
    ) -> Result<Box<dyn SpanContents<'_> + '_>, MietteError> {
        let offset = span.offset().checked_sub(self.start).ok_or(MietteError::OutOfBounds)?;
        let part = self.source.text[self.start..].read_span(&(offset, span.len()).into(), before, after)?;
        let (span, line) = ((self.start + part.span().offset(), part.span().len()), self.lines + part.line());
        Ok(Box::new(MietteSpanContents::new(part.data(), span.into(), line, part.column(), part.line_count())))
    }
}

/// The word at the column, or the whole line if the column is at its start or is not known.
fn span(at: &Location) -> Option<SourceSpan> {
    let mut lines = at.source.text.split_inclusive('\n');
    let start: usize = lines.by_ref().take((at.line as usize).checked_sub(1)?).map(str::len).sum();
    let line = lines.next().map(str::trim_end).filter(|line| line.len() <= LONGEST_LINE_SHOWN && !line.is_empty())?;
    let column = (at.column as usize).checked_sub(1).and_then(|column| line.char_indices().nth(column));
    let Some((offset, first)) = column.filter(|&(offset, _)| !line[..offset].trim_start().is_empty()) else {
        return Some((start + line.len() - line.trim_start().len(), line.trim_start().len()).into());
    };
    let word = line[offset..].split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
    Some((start + offset, word.len().max(first.len_utf8())).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_is_short_however_far_apart_its_places_are() {
        let source = Source::new("a.cu", "x = 1;\n".repeat(2000));
        for other in [1, 690, 712, 713, 1300, 2000] {
            let related = vec![("other".to_owned(), source.at(other, 1))];
            let finding = Finding { related, ..Finding::new(crate::finding::Kind::Race, "").at(&source.at(700, 1)) };
            let text = anstream::adapter::strip_str(&render(&finding, Severity::Error)).to_string();
            assert!(text.lines().count() < 25 && text.contains(&format!("{other} │")), "{text}");
        }
    }

    #[test]
    fn a_place_within_another_shares_its_underline() {
        let source = Source::new("a.rhai", "check(run);");
        let places = [(None, source.at(1, 1)), (Some("here".to_owned()), source.at(1, 7))];
        let text =
            excerpt(String::new(), Severity::Error, places.iter().map(|(label, at)| (label.clone(), at)).collect());
        let text = anstream::adapter::strip_str(&text).to_string();
        assert!(text.contains("check(run);\n   · ─────┬─────\n   ·      ╰── here\n"), "{text}");
    }
}
