//! Text that comes from outside: reading it within a limit, and showing it without obeying it.

mod escape;
pub mod small_file;

pub use escape::{markup, plain, shell_word};

/// Its first `most` characters.
pub fn cut(text: &str, most: usize) -> String {
    text.chars().take(most).collect()
}
