//! Standard output for results, and standard error for diagnostics and logs.

use std::collections::HashMap;
use std::env;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, IsTerminal, Write};

use berth_files::{Diagnostic, Severity, Style};
use berth_placement_api::terminal::{escaped, harmless_json};
use berth_report::View;
use clap::{ArgAction, Args, ValueEnum};
use serde::Serialize;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::exit::{Refusal, error};

/// Warnings of one kind beyond these are only counted.
const WARNINGS_OF_A_KIND: usize = 3;
/// Warnings beyond these are only counted, whatever their kinds.
const WARNINGS: usize = 20;
const BUFFER: usize = 1 << 16;

#[derive(Args, Debug)]
#[command(next_help_heading = "Terminal")]
pub(crate) struct ConsoleFlags {
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    #[arg(help = "When to use colour. With auto: on a terminal, unless NO_COLOR is set")]
    color: When,
    /// Show every warning, and log to standard error; -v logs rule results, -vv everything
    #[arg(short, long, global = true, action = ArgAction::Count)]
    verbose: u8,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum When {
    Auto,
    Always,
    Never,
}

impl When {
    fn colors(self, stream: &impl IsTerminal) -> bool {
        match self {
            Self::Always => true,
            Self::Never => false,
            Self::Auto => {
                stream.is_terminal()
                    && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
                    && env::var_os("TERM").is_none_or(|name| name != "dumb")
            }
        }
    }
}

#[derive(Debug)]
pub(crate) struct Console {
    color: When,
    is_verbose: bool,
}

impl Console {
    /// Also starts the log.
    pub(crate) fn new(flags: &ConsoleFlags) -> Self {
        let console = Self { color: flags.color, is_verbose: flags.verbose > 0 };
        console.start_log(flags.verbose);
        console
    }

    fn start_log(&self, verbosity: u8) {
        let filter = match (verbosity, env::var("RUST_LOG").unwrap_or_default().as_str()) {
            (0, "") => return,
            (0, wanted) => match wanted.parse::<Targets>() {
                Ok(filter) => filter,
                Err(cause) => {
                    let message = format!("RUST_LOG is ignored: {cause}");
                    return self.report(&[Diagnostic::new(Severity::Warning, message)]);
                }
            },
            (1, _) => Targets::new().with_default(LevelFilter::DEBUG),
            _ => Targets::new().with_default(LevelFilter::TRACE),
        };
        let lines = tracing_subscriber::fmt::layer()
            .without_time()
            .log_internal_errors(false)
            .with_ansi(self.color.colors(&io::stderr()))
            .with_writer(io::stderr);
        tracing_subscriber::registry().with(lines).with(filter).init();
    }

    /// Writes a result. A reader that stops listening, as `head` does, is no error.
    fn write(
        write: impl FnOnce(&mut BufWriter<io::StdoutLock<'_>>) -> io::Result<()>,
    ) -> Result<(), Refusal> {
        let mut out = BufWriter::with_capacity(BUFFER, io::stdout().lock());
        match write(&mut out).and_then(|()| out.flush()) {
            Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
                Err(error(format!("cannot write the output: {cause}")).into())
            }
            _ => Ok(()),
        }
    }

    /// How tables look: on a terminal as wide as that, and elsewhere always the same.
    pub(crate) fn view(&self) -> View {
        let view = View::default().colored(self.color.colors(&io::stdout()));
        terminal_size::terminal_size_of(io::stdout())
            .map_or(view, |(columns, _)| view.width(columns.0.into()))
    }

    pub(crate) fn text(text: &str) -> Result<(), Refusal> {
        Self::write(|out| out.write_all(text.as_bytes()))
    }

    pub(crate) fn json(value: &impl Serialize) -> Result<(), Refusal> {
        Self::write(|out| {
            // Looking through many tokens at once is far quicker, and the buffer never splits one.
            let mut out = BufWriter::new(Harmless(out));
            serde_json::to_writer_pretty(&mut out, value)?;
            writeln!(out)?;
            out.flush()
        })
    }

    /// Each document follows a `---`, so that outputs can be joined.
    pub(crate) fn yaml<T: Serialize>(
        documents: impl IntoIterator<Item = T>,
    ) -> Result<(), Refusal> {
        Self::write(|out| {
            documents.into_iter().try_for_each(|document| {
                write!(out, "---\n{}", berth_files::to_yaml(&document).map_err(io::Error::other)?)
            })
        })
    }

    /// Asks on standard error. Only a yes on standard input counts.
    pub(crate) fn confirm(question: &str) -> bool {
        let _ = write!(io::stderr(), "{question} [y/N] ");
        let answer = io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
        if !io::stdin().is_terminal() {
            Self::note("");
        }
        ["y", "yes"].iter().any(|it| answer.trim().eq_ignore_ascii_case(it))
    }

    /// Writes a line to standard error. If that fails, there is nowhere left to say so.
    pub(crate) fn note(line: &str) {
        let _ = writeln!(io::stderr(), "{line}");
    }

    /// Whether the user answers a question with yes, or `None` if there is no terminal to ask at.
    pub(crate) fn ask(question: &str) -> Option<bool> {
        if !io::stderr().is_terminal() {
            return None;
        }
        // Standard input may be a pipe that held the files.
        let mut keyboard: Box<dyn BufRead> = if io::stdin().is_terminal() {
            Box::new(io::stdin().lock())
        } else {
            Box::new(BufReader::new(File::open("/dev/tty").ok()?))
        };
        let lines: Vec<_> = question.split('\n').map(escaped).collect();
        write!(io::stderr(), "{}", lines.join("\n")).ok()?;
        let mut answer = String::new();
        keyboard.read_line(&mut answer).ok()?;
        Some(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
    }

    /// Shows every error, and sums up warnings that are many.
    pub(crate) fn report(&self, diagnostics: &[Diagnostic]) {
        let style = if self.color.colors(&io::stderr()) { Style::Colored } else { Style::Plain };
        let mut out = BufWriter::with_capacity(BUFFER, io::stderr().lock());
        let mut show = |diagnostic: &Diagnostic| {
            let text = diagnostic.render(style);
            let gap = if text.contains('\n') { "\n" } else { "" };
            let _ = writeln!(out, "{text}{gap}");
        };
        let (mut of_kind, mut warnings, mut hidden, mut errors) = (HashMap::new(), 0, 0, 0);
        for diagnostic in diagnostics {
            if diagnostic.severity == Severity::Error {
                errors += 1;
            } else if !self.is_verbose {
                let count = of_kind.entry(kind_of(diagnostic)).or_insert(0);
                *count += 1;
                if *count > WARNINGS_OF_A_KIND || warnings == WARNINGS {
                    hidden += 1;
                    continue;
                }
                warnings += 1;
            }
            show(diagnostic);
        }
        if hidden > 0 {
            let message = format!("and {hidden} more like these; `berth check -v` shows them all");
            show(&Diagnostic::new(Severity::Warning, message));
        }
        if errors > 1 {
            show(&error(format!("stopped by the {errors} errors above")));
        }
    }
}

/// Escapes JSON on its way out. The serialiser writes whole characters at a time.
struct Harmless<W>(W);

impl<W: Write> Write for Harmless<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().fold(0, |highest, &byte| byte.max(highest)) <= b'~' {
            self.0.write_all(bytes)?;
        } else {
            self.0.write_all(harmless_json(&String::from_utf8_lossy(bytes)).as_bytes())?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Messages of one kind differ in names and figures, and begin with the same plain words.
fn kind_of(diagnostic: &Diagnostic) -> Vec<&str> {
    let is_plain = |word: &&str| word.bytes().all(|byte| byte.is_ascii_lowercase());
    diagnostic.message.split(' ').filter(is_plain).take(3).collect()
}
