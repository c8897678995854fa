//! PTX's tokens, and the cursor over them that the rest of the parser shares.

use crate::{
    base::Source,
    finding::Finding,
    ptx::{invalid, syntax::Span},
};
use logos::{FilterResult, Lexer, Logos};
use std::sync::Arc;

/// How deep braces and expressions may nest, so that no input can exhaust the stack.
const NESTING_LIMIT: u32 = 128;

pub type Parsed<T> = Result<T, Finding>;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\x0c\x1a]+")]
pub enum Token {
    #[regex(r"[a-zA-Z_][a-zA-Z0-9_$]*|[$%][a-zA-Z0-9_$]+")]
    Name,
    /// A directive, type or modifier: `.L2::128B`.
    #[regex(r"\.[a-zA-Z0-9_]+(::[a-zA-Z0-9_]+)*")]
    Dotted,
    #[regex(r"(0[xX][0-9a-fA-F]+|0[bB][01]+|[0-9]+)U?")]
    Integer,
    #[regex(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}")]
    FloatBits,
    #[regex(r"([0-9]+\.[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|[0-9]+[eE][+-]?[0-9]+", priority = 20)]
    Decimal,
    #[token("\"", rest_of_string)]
    Text,
    #[regex(r"<<|>>|<=|>=|==|!=|&&|\|\||[-+*/%&|^~!<>=?:;,@(){}\[\]]")]
    Symbol,
    #[token("//", rest_of_line)]
    #[token("@@DWARF", rest_of_line)]
    #[regex(r"#[ \t]*(line[ \t]+)?[0-9]", rest_of_line)]
    #[token("/*", rest_of_comment)]
    Unreadable,
    End,
}

fn rest_of_line(lexer: &mut Lexer<Token>) -> logos::Skip {
    lexer.bump(lexer.remainder().find('\n').unwrap_or(lexer.remainder().len()));
    logos::Skip
}

fn rest_of_comment(lexer: &mut Lexer<Token>) -> FilterResult<(), ()> {
    lexer.remainder().find("*/").map(|end| lexer.bump(end + 2)).map_or(FilterResult::Error(()), |()| FilterResult::Skip)
}

fn rest_of_string(lexer: &mut Lexer<Token>) -> bool {
    lexer.remainder().find('"').map(|end| lexer.bump(end + 1)).is_some()
}

#[derive(Clone, Copy)]
pub struct Lexeme<'a> {
    pub token: Token,
    pub text: &'a str,
    pub line: u32,
    /// In bytes, from the start of the file.
    pub offset: usize,
}

pub struct Cursor<'a> {
    source: &'a Arc<Source>,
    lexer: Lexer<'a, Token>,
    /// The line that the lexer has reached.
    line: u32,
    previous_line: u32,
    /// The offset just after the last token that was taken.
    pub previous_end: usize,
    depth: u32,
    pub next: Lexeme<'a>,
    pub second: Lexeme<'a>,
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a Arc<Source>) -> Self {
        let start = Lexeme { token: Token::End, text: "", line: 1, offset: 0 };
        let lexer = Token::lexer(source.text.as_str());
        let mut cursor =
            Self { source, lexer, line: 1, previous_line: 1, previous_end: 0, depth: 0, next: start, second: start };
        cursor.advance();
        cursor.advance();
        cursor
    }

    pub fn advance(&mut self) -> Lexeme<'a> {
        let counted = self.lexer.span().start;
        let token = self.lexer.next().map_or(Token::End, |token| token.unwrap_or(Token::Unreadable));
        let (span, all) = (self.lexer.span(), &self.source.text);
        let end = if token == Token::End { counted } else { span.start };
        self.line += all.as_bytes()[counted..end].iter().filter(|&&byte| byte == b'\n').count() as u32;
        let following = Lexeme { token, line: self.line, offset: span.start, text: all.get(span).unwrap_or("?") };
        (self.previous_line, self.previous_end) = (self.next.line, self.next.offset + self.next.text.len());
        std::mem::replace(&mut self.next, std::mem::replace(&mut self.second, following))
    }

    /// The spaces and comments before the next token.
    pub fn skipped(&self) -> &'a str {
        self.source.text.get(self.previous_end..self.next.offset).unwrap_or_default()
    }

    pub fn at(&self, text: &str) -> bool {
        self.next.text == text
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.at(text).then(|| self.advance()).is_some()
    }

    pub fn take(&mut self, token: Token) -> Option<&'a str> {
        (self.next.token == token).then(|| self.advance().text)
    }

    /// A dotted word, without its dot.
    pub fn dotted(&mut self) -> Option<&'a str> {
        self.take(Token::Dotted).map(|word| &word[1..])
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) {
            Ok(())
        } else if text == ";" && self.next.line > self.previous_line {
            Err(self.error(self.previous_line, "this statement has no `;`", "End it with `;`."))
        } else {
            Err(self.expected(&format!("`{text}`")))
        }
    }

    pub fn name(&mut self, what: &str) -> Parsed<String> {
        self.take(Token::Name).map(str::to_owned).ok_or_else(|| self.expected(what))
    }

    /// What the next token names, if it is a dotted word.
    pub fn keyword<T: std::str::FromStr>(&self) -> Option<T> {
        self.next.text.strip_prefix('.')?.parse().ok()
    }

    /// The bytes that `read` takes.
    pub fn span<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<Span> {
        let start = self.next.offset;
        read(self).map(|_| start..self.previous_end)
    }

    pub fn name_span(&mut self, what: &str) -> Parsed<Span> {
        self.span(|cursor| cursor.take(Token::Name).ok_or_else(|| cursor.expected(what)))
    }

    /// One or more items with commas between.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::with_capacity(4);
        loop {
            items.push(item(self)?);
            if !self.eat(",") {
                return Ok(items);
            }
        }
    }

    /// Any number of items with commas between, and then `close`.
    pub fn list<T>(&mut self, close: &str, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let items = if self.at(close) { Vec::new() } else { self.nested(|cursor| cursor.separated(item))? };
        self.expect(close)?;
        Ok(items)
    }

    pub fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == NESTING_LIMIT {
            let message = format!("this is nested more than {NESTING_LIMIT} deep");
            return Err(self.error(self.next.line, message, "Flatten the braces or the expression."));
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    pub fn expected(&self, what: &str) -> Finding {
        let Lexeme { token, text, line, .. } = self.next;
        let (message, fix) = match (token, text) {
            (Token::End, _) => (format!("the file ends where {what} should be"), "Check that it is complete.".into()),
            (Token::Unreadable, "/*") => ("this comment never ends".into(), "Close it with `*/`.".into()),
            (Token::Unreadable, "\"") => ("this string never ends".into(), "Close it with `\"`.".into()),
            (Token::Unreadable, "#") => {
                ("PTX has no preprocessor".into(), "Run the file through `cpp` first; comments start with `//`.".into())
            }
            _ => {
                let shown: String = text.chars().take(40).flat_map(char::escape_debug).collect();
                (format!("expected {what}, found `{shown}`"), format!("Write {what} here."))
            }
        };
        self.error(line, message, fix)
    }

    pub fn error(&self, line: u32, message: impl Into<String>, fix: impl Into<String>) -> Finding {
        invalid(message, fix).at(&self.source.at(line, 0))
    }
}
