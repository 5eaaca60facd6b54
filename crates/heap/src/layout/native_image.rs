//! Dumps of GraalVM's native images, whose objects are not laid out as HotSpot's are.
//!
//! The header is a reference to the class, of 4 or 8 bytes, and under G1 a hash. Each class record
//! gives the true size of an instance, and each `java.lang.Class` is also written as an instance.

use tenure_hprof::facts::Layout;

use super::{round_up, width};
use crate::scan::Spacing;
use crate::{ClassKind, Classes};

const ALIGNMENT: u32 = 8;

/// `None` for a dump of any other VM.
pub(super) fn layout(classes: &Classes, spacing: &Spacing) -> Option<Layout> {
    // A native image has its own `DynamicHub` in place of the JDK's class.
    if !classes.system("java.lang.Class")?.declares("layoutEncoding") {
        return None;
    }
    let with = |header, reference, array_base| Layout {
        header,
        reference,
        alignment: ALIGNMENT,
        array_base,
    };
    // The widest layout that every class has room for. Hidden fields only make classes larger.
    let mut layout = [with(8, 8, 16), with(8, 4, 12)]
        .into_iter()
        .find(|&layout| has_room(classes, layout))
        .unwrap_or(with(4, 4, 8));
    // Whether an array's header has a hash depends on the edition, so its neighbours must tell.
    if let Some(overhead @ (8 | 12 | 16)) = spacing.byte_array_overhead
        && overhead > layout.header.into()
    {
        layout.array_base = overhead as u32;
    }
    Some(layout)
}

/// The size of an instance of each class. A class whose instances vary has 0 in its record.
pub(super) fn instance_sizes(classes: &Classes, layout: Layout) -> Vec<u64> {
    let sizes = classes.iter().zip(least_sizes(classes, layout));
    sizes
        .map(|((_, class), least)| match class.recorded_size {
            0 => round_up(least, ALIGNMENT.into()),
            recorded => round_up(recorded.into(), ALIGNMENT.into()),
        })
        .collect()
}

fn has_room(classes: &Classes, layout: Layout) -> bool {
    classes.iter().zip(least_sizes(classes, layout)).all(|((_, class), least)| {
        class.kind != ClassKind::Instance
            || class.recorded_size == 0
            || u64::from(class.recorded_size) >= least
    })
}

/// By class, the header and the fields without any padding.
fn least_sizes(classes: &Classes, layout: Layout) -> Vec<u64> {
    let mut sizes: Vec<u64> = Vec::new();
    for (_, class) in classes.iter() {
        let inherited = class.superclass.map_or(layout.header.into(), |it| sizes[it.get()]);
        let own: u64 = class.fields.iter().map(|field| width(field.ty, layout)).sum();
        sizes.push(inherited + own);
    }
    sizes
}
