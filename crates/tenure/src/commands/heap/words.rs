//! Objects, frames and paths in words, as every heap command prints them.

use tenure_analysis::show::ShownEntry;
use tenure_analysis::{Brief, ClassAmount, Family, Path, Root, Scalar, Step, Totals};
use tenure_heap::{Evidence, Frame, InferredRoot, RootKind};

use crate::output::Caveats;
use crate::text::{FAINT, NOTICE, STRONG, Table, bytes, count, counted, printable};

/// Text under construction. Whatever is added is made printable first.
#[derive(Default)]
pub struct Page(String);

impl Page {
    /// Starts with a notice if the result is partial, since the warnings go elsewhere.
    pub fn new(caveats: &Caveats) -> Page {
        let mut page = Page::default();
        if caveats.partial {
            page.styled(
                NOTICE,
                "Partial result: data is missing from this dump; the warnings say what.",
            );
            page.line("");
        }
        page
    }

    pub fn line(&mut self, text: &str) {
        self.styled(anstyle::Style::new(), text);
    }

    pub fn faint(&mut self, text: &str) {
        self.styled(FAINT, text);
    }

    /// After an empty line.
    pub fn heading(&mut self, text: &str) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
        self.styled(STRONG, text);
    }

    pub fn styled(&mut self, style: anstyle::Style, text: &str) {
        self.0 += &format!("{style}{}{style:#}\n", printable(text));
    }

    /// Adds a table, or other text that is printable already.
    pub fn add(&mut self, part: impl ToString) {
        self.0 += &part.to_string();
    }

    /// Says what a limit left out.
    pub fn more(&mut self, indent: usize, total: u64, shown: usize) {
        if total > shown as u64 {
            self.faint(&format!("{:indent$}… and {} more", "", count(total - shown as u64)));
        }
    }

    pub fn next(&mut self, commands: &[String]) {
        self.heading("Next");
        commands.iter().for_each(|command| self.line(&format!("  {command}")));
    }

    pub fn finish(self) -> String {
        self.0
    }

    /// With `fold`, the way to the class of the last static field is left out.
    pub fn path(&mut self, path: &Path, indent: usize, fold: bool) {
        let class = path
            .steps
            .iter()
            .rposition(|step| step.is_static)
            .map_or(0, |field| field.saturating_sub(1));
        let skipped = if fold { class } else { 0 };
        let mut table = Table::new(["", "", ""]).indented(indent + 2);
        for (number, step) in path.steps.iter().enumerate().skip(skipped) {
            let via = if number == skipped && skipped > 0 { "…".to_owned() } else { via(step) };
            table.row([via, step.class.clone(), step.id.to_string()]);
        }
        self.line(&format!("{:indent$}from {}", "", root(&path.root)));
        super::origins::creators(self, path.root.created_by.as_deref(), indent + 2);
        self.add(table);
    }
}

fn via(step: &Step) -> String {
    let repeat = step.repeat.map(|repeat| format!(" ×{}", count(repeat))).unwrap_or_default();
    match step.via.as_str() {
        "<root>" => String::new(),
        via if step.is_static => format!("static {via}"),
        via if via.starts_with(['[', '<']) => format!("{via}{repeat}"),
        via => format!(".{via}{repeat}"),
    }
}

pub fn root(root: &Root) -> String {
    if let Some(inferred) = root.inferred {
        let what = match inferred {
            InferredRoot::ClassField => "a field of some Class object",
            InferredRoot::HiddenClass => "a hidden class of the JDK",
            InferredRoot::VirtualThread => "a local variable of some parked virtual thread",
        };
        return format!("{what} (inferred: the dump does not list this root)");
    }
    let thread = root.thread.as_ref().map(|name| format!("thread \"{name}\""));
    match (root.kind, &root.frame, thread) {
        (RootKind::ThreadObject, _, Some(thread)) => thread,
        (kind, Some(at), Some(thread)) => {
            format!("{} of {} in {thread}", root_kind(kind), frame(at))
        }
        (kind, _, Some(thread)) => format!("{} in {thread}", root_kind(kind)),
        (kind, _, None) => root_kind(kind).to_owned(),
    }
}

pub fn root_kind(kind: RootKind) -> &'static str {
    match kind {
        RootKind::JniGlobal => "a JNI global reference",
        RootKind::JniLocal => "a JNI local reference",
        RootKind::JavaFrame => "a local variable",
        RootKind::NativeStack | RootKind::ThreadBlock => "a native stack",
        RootKind::StickyClass => "a class of the JDK",
        RootKind::MonitorUsed | RootKind::JniMonitor => "a held lock",
        RootKind::ThreadObject => "a thread",
        RootKind::InternedString => "the table of interned strings",
        RootKind::Finalizing | RootKind::ReferenceCleanup => "the finalizer",
        RootKind::Debugger => "the debugger",
        RootKind::VmInternal => "the VM",
        RootKind::Unknown => "an unknown root",
    }
}

pub fn frame(frame: &Frame) -> String {
    match (&frame.file, frame.line) {
        _ if frame.native => format!("{}(Native Method)", frame.function),
        (Some(file), Some(line)) => format!("{}({file}:{line})", frame.function),
        (file, _) => format!("{}({})", frame.function, file.as_deref().unwrap_or("Unknown Source")),
    }
}

pub fn scalar(value: &Scalar) -> String {
    match value {
        Scalar::Boolean(value) => value.to_string(),
        Scalar::Integer(value) => value.to_string(),
        Scalar::Number(value) => format!("{value:?}"),
        Scalar::Text(text) => format!("\"{text}\""),
        Scalar::Word(word) => word.clone(),
    }
}

/// The class, with an array's length, a collection's size or a value.
pub fn what(object: &Brief) -> String {
    let class = match (object.length, object.class.split_once("[]")) {
        (Some(length), Some((element, rest))) => format!("{element}[{length}]{rest}"),
        _ => object.class.clone(),
    };
    match (&object.value, object.size) {
        (Some(value), _) => format!("{class} {}", scalar(value)),
        (_, Some(size)) => format!("{class} of {}", counted(size, "entry", "entries")),
        _ => class,
    }
}

/// What follows the count of several objects.
pub fn family(family: &Family) -> String {
    match (family.class_count, family.is_named) {
        (1, _) => format!("× {}", family.class),
        (classes, true) => format!("objects of {} kinds of {}", count(classes), family.class),
        (classes, false) => format!("objects of {} classes", count(classes)),
    }
}

pub fn object(object: &Brief) -> String {
    format!("{} {}", what(object), object.id)
}

/// A string or a box as its value alone, anything else with its id.
pub fn value(held: Option<&Brief>) -> String {
    match held {
        None => "null".to_owned(),
        Some(Brief { value: Some(value), class, .. })
            if class.starts_with("java.lang.") && !class.contains("Thread") =>
        {
            scalar(value)
        }
        Some(held) => object(held),
    }
}

pub fn entry(entry: &ShownEntry) -> String {
    match entry {
        ShownEntry::Pair { key, value: held } => {
            format!("{} → {}", value(key.as_ref()), value(held.as_ref()))
        }
        ShownEntry::Single { value: held } => value(held.as_ref()),
    }
}

pub fn class_table(classes: &[ClassAmount], indent: usize) -> Table<3> {
    let mut table = Table::new([">", ">", ""]).indented(indent);
    classes.iter().for_each(|class| {
        table.row([bytes(class.shallow), format!("{} ×", count(class.count)), class.name.clone()])
    });
    table
}

pub fn layout(totals: &Totals) -> String {
    let from = match totals.layout_from {
        _ if totals.like_mat => "Eclipse MAT's formula",
        Evidence::Override => "as given",
        Evidence::Dumper => "as the JVM had it",
        Evidence::NativeImage => "a GraalVM native image",
        Evidence::UnsafeConstants => "from the JDK's constants",
        Evidence::Addresses => "inferred from addresses",
        Evidence::Assumed => "assumed; --layout overrides it",
    };
    let layout = totals.layout;
    format!(
        "{}-byte headers, {}-byte references, {}-byte alignment ({from})",
        layout.header, layout.reference, layout.alignment
    )
}

pub fn signed(delta: i64, unit: fn(u64) -> String) -> String {
    format!("{}{}", if delta < 0 { '-' } else { '+' }, unit(delta.unsigned_abs()))
}
