//! Text that comes from outside: reading it within a limit, and showing it without obeying it.

mod escape;
pub mod small_file;

pub use escape::{markup, plain, shell_word};
