//! Follows a script's tokens as Rhai parses them: refuses what Rhai would misread, and finds where guards must go.

use super::guards::{CATCH_GUARD, POWER_GUARD, SWITCH_GUARD};
use crate::base::regex;
use rhai::{LexError, Position, Token};
use std::cell::RefCell;

/// Not `assert`, since `assert(false)` is how a script says that it should not have got there.
const CHECKS: [&str; 5] = ["check", "sanitize", "for_all", "assert_eq", "assert_close"];

/// Operators seen since the last one that binds more loosely in both Rhai and C.
#[derive(Clone, Copy, Default)]
struct Chain {
    shift: bool,
    arithmetic: bool,
    or: bool,
    logic: Logic,
}

/// Operators seen in a whole condition, across its comparisons.
#[derive(Clone, Copy, Default)]
struct Logic {
    and: bool,
    or: bool,
    /// `|` or `^`, which bind more tightly than `&&` in C, and more loosely in Rhai.
    bitwise: bool,
}

#[derive(Default)]
struct TokenState {
    /// One for each open bracket.
    outer: Vec<Chain>,
    chain: Chain,
    after_operand: bool,
    in_parameters: bool,
    /// The operand that is being read has a minus before it.
    is_negated: bool,
    /// The same for each open bracket.
    outer_negated: Vec<bool>,
    /// For each open `try`, whether it holds a check.
    tries: Vec<bool>,
    in_guarded_catch: bool,
    /// A token, its place, and the text to put after it.
    guards: Vec<(&'static str, Position, String)>,
    /// Of the last token so far.
    last: Position,
}

impl TokenState {
    fn place_guards(&mut self, token: &Token, position: Position) {
        match token {
            Token::Switch => self.guards.push(("switch", position, format!(" 0 {SWITCH_GUARD} "))),
            Token::Try => self.tries.push(false),
            Token::Identifier(name) if CHECKS.contains(&name.as_str()) => {
                self.tries.last_mut().into_iter().for_each(|it| *it = true)
            }
            Token::Catch => self.in_guarded_catch = self.tries.pop().unwrap_or(false),
            Token::LeftBrace if std::mem::take(&mut self.in_guarded_catch) => {
                self.guards.push(("{", position, format!("{CATCH_GUARD}();")))
            }
            _ => {}
        }
    }

    /// Whether the token is the `**` of `-a ** b`.
    fn follow_negation(&mut self, token: &Token) -> bool {
        let was_negated = self.is_negated;
        self.is_negated = match token {
            Token::UnaryMinus | Token::IntegerConstant(..0) => true,
            Token::FloatConstant(number) if *number.0 < 0.0 => true,
            Token::LeftParen | Token::LeftBracket => {
                self.outer_negated.push(was_negated);
                false
            }
            Token::RightParen | Token::RightBracket => self.outer_negated.pop().unwrap_or(false),
            Token::Identifier(_)
            | Token::Period
            | Token::DoubleColon
            | Token::Unit
            | Token::Reserved(_)
            | Token::Comment(_) => was_negated,
            _ => false,
        };
        was_negated && *token == Token::PowerOf
    }
}

/// Checks the tokens of the file that is being parsed.
#[derive(Default)]
pub(super) struct SyntaxChecker(RefCell<TokenState>);

impl SyntaxChecker {
    pub fn reset(&self) {
        self.0.take();
    }

    /// Refuses the mixes of operators that Rhai groups otherwise than C.
    pub fn inspect(&self, token: Token, position: Position) -> Token {
        let seen = &mut *self.0.borrow_mut();
        let is_operand = matches!(
            token,
            Token::Identifier(_)
                | Token::IntegerConstant(_)
                | Token::FloatConstant(_)
                | Token::True
                | Token::False
                | Token::Unit
                | Token::RightParen
                | Token::RightBracket
        );
        let after_operand = std::mem::replace(&mut seen.after_operand, is_operand);
        let refuse = |message: &str| Token::LexError(LexError::ImproperSymbol(String::new(), message.into()).into());
        let mixed =
            |what| refuse(&format!("{what} are mixed without parentheses, and Rhai does not group them as C does"));
        let (Chain { or, logic, .. }, with) = (seen.chain, |or, logic| Chain { or, logic, ..Chain::default() });
        if token != Token::EOF {
            seen.last = position;
        }
        seen.place_guards(&token, position);
        if seen.follow_negation(&token) {
            return Token::Custom(Box::new(POWER_GUARD.into()));
        }
        match token {
            Token::LeftParen | Token::LeftBracket | Token::LeftBrace | Token::MapStart => {
                seen.outer.push(std::mem::take(&mut seen.chain))
            }
            Token::RightParen | Token::RightBracket => seen.chain = seen.outer.pop().unwrap_or_default(),
            Token::RightBrace => (_, seen.chain) = (seen.outer.pop(), Chain::default()),
            Token::LeftShift | Token::RightShift => seen.chain.shift = true,
            Token::Plus | Token::Minus | Token::Multiply | Token::Divide | Token::Modulo => {
                seen.chain.arithmetic = true
            }
            Token::Pipe if seen.in_parameters || !after_operand => {
                (seen.in_parameters, seen.chain) = (!seen.in_parameters, Chain::default())
            }
            Token::XOr if or => return mixed("`|` and `^`"),
            Token::XOr if logic.or => return mixed("`||` and `^`"),
            Token::Pipe | Token::XOr => seen.chain = with(token == Token::Pipe, Logic { bitwise: true, ..logic }),
            Token::Ampersand => seen.chain = with(or, logic),
            Token::And => seen.chain = with(false, Logic { and: true, ..logic }),
            Token::Or if after_operand => seen.chain = with(false, Logic { or: true, ..Logic::default() }),
            Token::EqualsTo
            | Token::NotEqualsTo
            | Token::LessThan
            | Token::LessThanEqualsTo
            | Token::GreaterThan
            | Token::GreaterThanEqualsTo => seen.chain = with(false, logic),
            Token::Switch
            | Token::Period
            | Token::DoubleColon
            | Token::UnaryMinus
            | Token::UnaryPlus
            | Token::Bang
            | Token::Reserved(_)
            | Token::Comment(_)
            | Token::PowerOf => {}
            _ if is_operand => {}
            _ => seen.chain = Chain::default(),
        }
        if seen.chain.shift && seen.chain.arithmetic {
            return refuse("a shift and arithmetic are mixed without parentheses, and Rhai, unlike C, shifts first");
        } else if seen.chain.logic.and && seen.chain.logic.bitwise {
            return mixed("`&&` and `|` or `^`");
        }
        token
    }

    /// Where a comment opens that runs to the end of the text, which Rhai allows. Its comments nest, so this is what
    /// `/* data/*.npy */` does.
    pub fn unclosed_comment(&self, text: &str, is_closed: impl FnOnce() -> bool) -> Option<Position> {
        let last_line = self.0.borrow().last.line().unwrap_or(1);
        let mut marks = text.lines().zip(1..=u16::MAX).skip(last_line - 1).flat_map(|(line, number)| {
            regex!(r"/\*|\*/")
                .find_iter(line)
                .map(move |mark| (mark.as_str(), number, line[..mark.start()].chars().count() + 1))
        });
        let first = marks.find(|(mark, ..)| *mark == "/*").filter(|_| !is_closed())?;
        let (_, (_, line, column)) = marks.fold((1, first), |(depth, outermost), mark| match mark.0 {
            "/*" => (depth + 1, if depth == 0 { mark } else { outermost }),
            _ => (i32::max(depth - 1, 0), outermost),
        });
        Some(Position::new(line, column.min(u16::MAX.into()) as u16))
    }

    /// Puts in each [`SWITCH_GUARD`] and [`CATCH_GUARD`]. `None` if the text needs none.
    pub fn with_guards(&self, text: &str) -> Option<String> {
        let guards = Some(self.0.take().guards).filter(|guards| !guards.is_empty())?;
        let (mut guards, mut guarded) = (guards.iter().peekable(), String::new());
        for (line, number) in text.split_inclusive('\n').zip(1..) {
            let (mut columns, mut copied) = (line.char_indices().zip(1..), 0);
            while let Some((token, position, guard)) = guards.next_if(|it| it.1.line().unwrap_or(1) <= number) {
                let start = columns.find(|&(_, column)| column >= position.position().unwrap_or(1));
                if let Some(((start, _), _)) = start.filter(|&((start, _), _)| line[start..].starts_with(token)) {
                    guarded.extend([&line[copied..start + token.len()], guard]);
                    copied = start + token.len();
                }
            }
            guarded.push_str(&line[copied..]);
        }
        Some(guarded)
    }
}
