//! Packs fields as HotSpot does, to find where an instance ends.

use std::cmp::Reverse;
use std::ops::Range;

use tenure_hprof::facts::Layout;
use tenure_hprof::{Id, Type};

use super::hidden::{Release, has_fixed_offsets};
use super::{round_up, width};
use crate::{Class, Classes};

/// The default of `-XX:ContendedPaddingWidth`.
const PADDING: u64 = 128;

/// The size of an instance of each class.
pub(super) fn instance_sizes(classes: &Classes, layout: Layout) -> Vec<u64> {
    let release = Release::of(classes, layout.header);
    // Android lists its object header as fields of Object.
    let has_header_fields =
        classes.system("java.lang.Object").is_some_and(|class| !class.fields.is_empty());
    let header = if has_header_fields { 0 } else { layout.header.into() };
    let mut packed: Vec<Packing> = Vec::new();
    for (_, class) in classes.iter() {
        let empty = || Packing { end: header, last_field_end: header, ..Packing::default() };
        let mut packing =
            class.superclass.map_or_else(empty, |superclass| packed[superclass.get()].clone());
        packing.add_class(class, &release, layout);
        packed.push(packing);
    }
    packed.iter().map(|packing| round_up(packing.end, layout.alignment.into())).collect()
}

#[derive(Clone, Default)]
struct Packing {
    end: u64,
    /// `end` without trailing padding.
    last_field_end: u64,
    ends_in_reference: bool,
    gaps: Vec<Range<u64>>,
    /// This class or a superclass has `@Contended` padding, so no gap may be filled.
    padded: bool,
}

impl Packing {
    fn add_class(&mut self, class: &Class, release: &Release, layout: Layout) {
        let contention = release.contention(class);
        let group_of =
            |name: &str| contention.groups.iter().position(|group| group.contains(&name));
        let fields_in = |group| {
            class
                .fields
                .iter()
                .filter(move |field| group_of(&field.name) == group)
                .map(|field| field.ty)
        };
        let mut ordinary: Vec<Type> = fields_in(None).chain(release.injected(class)).collect();

        if release.fills_gaps && self.padded {
            self.end = self.last_field_end + PADDING;
        } else if !release.fills_gaps {
            self.gaps.clear();
        }
        if contention.whole_class {
            self.pad();
        }
        let fixed = !release.fills_gaps && class.loader == Id::NULL && has_fixed_offsets(class);
        let references_first =
            fixed || (release.joins_references && self.ends_in_reference && !self.padded);
        let fill_gaps = if release.fills_gaps { !self.padded } else { !fixed };
        sort(&mut ordinary, references_first);
        self.place_all(&ordinary, layout, fill_gaps, release.fills_gaps);

        for group in 0..contention.groups.len() {
            let mut fields: Vec<Type> = fields_in(Some(group)).collect();
            sort(&mut fields, false);
            self.pad();
            self.gaps.clear();
            self.place_all(&fields, layout, release.packs_groups, release.packs_groups);
        }
        if contention.whole_class || !contention.groups.is_empty() {
            self.pad();
        }
        if !release.fills_gaps {
            if contention.whole_class && !contention.groups.is_empty() {
                self.pad();
            }
            self.end = round_up(self.end, layout.reference.into());
        }
    }

    fn pad(&mut self) {
        self.end += PADDING;
        self.padded = true;
    }

    /// Old JVMs fill only the gap before the first long; `any_gap` lifts that.
    fn place_all(&mut self, fields: &[Type], layout: Layout, fill_gaps: bool, any_gap: bool) {
        for &ty in fields {
            let size = width(ty, layout);
            let fits = |gap: &Range<u64>| round_up(gap.start, size) + size <= gap.end;
            let tightest = self
                .gaps
                .iter()
                .enumerate()
                .rev()
                .filter(|(_, gap)| fits(gap))
                .min_by_key(|(_, gap)| gap.end - gap.start);
            if let Some((number, gap)) =
                tightest.filter(|_| fill_gaps).map(|(number, gap)| (number, gap.clone()))
            {
                let start = round_up(gap.start, size);
                let rests = [gap.start..start, start + size..gap.end];
                self.gaps
                    .splice(number..=number, rests.into_iter().filter(|rest| !rest.is_empty()));
                continue;
            }
            let start = round_up(self.end, size);
            if start > self.end && (any_gap || matches!(ty, Type::Long | Type::Double)) {
                self.gaps.push(self.end..start);
            }
            self.end = start + size;
            self.last_field_end = self.end;
            self.ends_in_reference = ty == Type::Object;
        }
    }
}

/// Primitives go from the widest down.
fn sort(fields: &mut [Type], references_first: bool) {
    fields.sort_by_key(|&ty| {
        ((ty == Type::Object) != references_first, Reverse(ty.size(tenure_hprof::IdSize::Eight)))
    });
}
