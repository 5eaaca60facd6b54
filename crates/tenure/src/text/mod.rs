//! Building blocks of text results.

mod csv;
mod markdown;
pub mod objects;
pub mod origins;
mod screen;
mod stack;
mod table;

use anstyle::{AnsiColor, Style};
pub use tenure_words::{bytes, count, counted, percent, printable, shell_word, signed};

pub use self::csv::csv_text;
pub use self::markdown::Markdown;
pub use self::screen::Screen;
pub use self::stack::stack_text;
pub use self::table::Table;

pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const NOTICE: Style = AnsiColor::Yellow.on_default().bold();
pub const ALERT: Style = AnsiColor::Red.on_default().bold();
