//! The keys that `watch` answers to.

use rustix::termios::{self, LocalModes, OptionalActions, Termios};
use std::io::{self, Read, Write};

pub(super) const HINT: &str = "Keys: a runs all, f runs what failed, / filters by name, q quits.";

pub(super) enum Key {
    All,
    Failed,
    /// An empty text clears the filter.
    Filter(String),
    Quit,
}

/// While this lives the terminal gives each key at once.
pub(super) struct Keyboard(Termios);

impl Keyboard {
    /// `None` unless standard input is a terminal and is ours: a background job that read it would be stopped.
    pub fn listen(pressed: impl Fn(Key) + Send + 'static) -> Option<Self> {
        termios::tcgetpgrp(io::stdin()).ok().filter(|&group| group == rustix::process::getpgrp())?;
        let keyboard = Self(termios::tcgetattr(io::stdin()).ok()?);
        let (by_line, mut by_key) = (keyboard.0.clone(), keyboard.0.clone());
        by_key.local_modes.remove(LocalModes::ICANON | LocalModes::ECHO);
        set(&by_key).ok()?;
        let listen = move || -> io::Result<()> {
            loop {
                let mut key = [0];
                io::stdin().read_exact(&mut key)?;
                match key[0] {
                    b'a' | b'r' | b'\n' => pressed(Key::All),
                    b'f' => pressed(Key::Failed),
                    b'q' => pressed(Key::Quit),
                    b'/' => {
                        let mut text = String::new();
                        set(&by_line)?;
                        write!(io::stderr(), "filter: ")?;
                        io::stdin().read_line(&mut text)?;
                        set(&by_key)?;
                        pressed(Key::Filter(text.trim().into()));
                    }
                    _ => {}
                }
            }
        };
        std::thread::Builder::new().spawn(listen).ok().map(|_| keyboard)
    }
}

fn set(modes: &Termios) -> io::Result<()> {
    Ok(termios::tcsetattr(io::stdin(), OptionalActions::Now, modes)?)
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        // This fails only if the terminal has gone.
        let _ = set(&self.0);
    }
}
