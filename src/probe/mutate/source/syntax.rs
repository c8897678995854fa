//! As much of the syntax of C++ and Python as finding places for faults takes: tokens, statements and functions.
//!
//! It does not preprocess, and knows no types. Where it errs, the compiler refuses the mutant, which is then not counted.

use crate::base::regex;
use std::ops::{Range, RangeInclusive};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Cpp,
    Python,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
    pub line: u32,
    /// In bytes, from 0.
    pub column: usize,
}

impl Token<'_> {
    pub fn span(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    pub fn is_name(&self) -> bool {
        self.text.starts_with(|c: char| c.is_alphabetic() || c == '_')
    }

    pub fn is_number(&self) -> bool {
        self.text.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit())
    }

    /// Whether it is one of the words, which spaces separate.
    pub fn is_among(&self, words: &str) -> bool {
        words.split_whitespace().any(|word| word == self.text)
    }

    /// 1 for an opening parenthesis or square bracket, and -1 for a closing one.
    pub fn nesting(&self) -> i32 {
        i32::from(matches!(self.text, "(" | "[")) - i32::from(matches!(self.text, ")" | "]"))
    }
}

pub struct Function<'a> {
    /// From the start of its heading.
    pub lines: RangeInclusive<u32>,
    /// In C++ each ends with its `;`, or with the brace that follows it.
    pub statements: Vec<&'a [Token<'a>]>,
}

/// Without comments and preprocessor lines.
pub fn tokens(text: &str, language: Language) -> Vec<Token<'_>> {
    let pattern = match language {
        Language::Cpp => regex!(
            r#"(?s)//[^\n]*|/\*.*?\*/|#(?:\\\r?\n|[^\n])*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\\n])*'|\.?\d(?:[eEpP][+-]|[\w.'])*|\w+|<<=|>>=|<<|>>|->|::|\+\+|--|&&|\|\||[-+*/%&|^<>=!]=|\S"#
        ),
        Language::Python => regex!(
            r#"(?s)#[^\n]*|""".*?"""|'''.*?'''|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\.?\d(?:[eE][+-]|[\w.])*|\w+|<<=|>>=|//=|<<|>>|->|//|\*\*|[-+*/%&|^<>=!]=|\S"#
        ),
    };
    let (mut tokens, mut line, mut line_start, mut seen) = (Vec::new(), 1, 0, 0);
    for found in pattern.find_iter(text) {
        for (offset, _) in text[seen..found.start()].match_indices('\n') {
            (line, line_start) = (line + 1, seen + offset + 1);
        }
        seen = found.start();
        let is_comment = language == Language::Cpp && ["//", "/*"].iter().any(|it| found.as_str().starts_with(it));
        if !is_comment && !found.as_str().starts_with('#') {
            tokens.push(Token { text: found.as_str(), start: seen, line, column: seen - line_start });
        }
    }
    tokens
}

/// In the order of their starts. In Python one can lie in another.
pub fn functions<'a>(tokens: &'a [Token<'a>], language: Language) -> Vec<Function<'a>> {
    match language {
        Language::Cpp => cpp_functions(tokens),
        Language::Python => python_functions(tokens),
    }
}

fn cpp_functions<'a>(tokens: &'a [Token<'a>]) -> Vec<Function<'a>> {
    let (mut nesting, mut braces, mut functions) = (0, 0, Vec::<Function>::new());
    let ends_statement = |token: &Token| {
        nesting = (nesting + token.nesting()).max(0);
        nesting == 0 && token.is_among("; { }")
    };
    for statement in tokens.split_inclusive(ends_statement) {
        let Some((last, head)) = statement.split_last() else { continue };
        if let Some(function) = functions.last_mut().filter(|_| braces > 0) {
            function.statements.push(statement);
            function.lines = *function.lines.start()..=last.line;
            braces += i32::from(last.text == "{") - i32::from(last.text == "}");
        } else if last.text == "{"
            && head.iter().any(|it| it.text == "(")
            && (head.last().is_some_and(|it| it.is_among(") const noexcept")) || head.iter().any(|it| it.text == "->"))
        {
            braces = 1;
            functions.push(Function { lines: statement[0].line..=last.line, statements: Vec::new() });
        }
    }
    functions
}

fn python_functions<'a>(tokens: &'a [Token<'a>]) -> Vec<Function<'a>> {
    let mut nesting = 0;
    let continues = |a: &Token, b: &Token| {
        nesting += a.nesting() + i32::from(a.text == "{") - i32::from(a.text == "}");
        nesting > 0 || a.line == b.line || a.text == "\\"
    };
    let statements = Vec::from_iter(tokens.chunk_by(continues));
    let function = |(index, heading): (usize, &&'a [Token<'a>])| {
        let body = statements[index + 1..].iter().take_while(|statement| statement[0].column > heading[0].column);
        let statements = Vec::from_iter(body.copied());
        Some(Function { lines: heading[0].line..=statements.last()?.last()?.line, statements })
    };
    statements.iter().enumerate().filter(|(_, statement)| statement[0].text == "def").filter_map(function).collect()
}
