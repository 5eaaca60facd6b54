//! Infers the sizes of headers and references, and the alignment.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_hprof::IdSize;
use tenure_hprof::facts::{Facts, Layout};
use tenure_hprof::read::Outline;

use super::native_image;
use crate::scan::Spacing;
use crate::{Classes, Options};

/// Fewer ids than this can share low zero bits by chance. The smallest JVM has more objects.
const MIN_OBJECTS_FOR_ALIGNMENT: u64 = 1000;
const MIN_ROOMY_ARRAYS: u64 = 10;

/// What the layout rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// The user named all of it or a part.
    Override,
    /// tenure wrote the dump, and recorded it.
    Dumper,
    /// The instance sizes in a GraalVM native image's dump.
    NativeImage,
    /// The array constants of the JDK's `Unsafe`.
    UnsafeConstants,
    /// The distances between objects.
    Addresses,
    /// Nothing but the size of the ids.
    Assumed,
}

/// Parts of the layout that the user knows better: `header=12,reference=4,alignment=8,array-base=16`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct LayoutOverride {
    header: Option<u32>,
    reference: Option<u32>,
    alignment: Option<u32>,
    array_base: Option<u32>,
}

impl FromStr for LayoutOverride {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = LayoutOverride::default();
        for part in text.split(',') {
            let (key, value) = part.split_once('=').unwrap_or((part, ""));
            let (slot, allowed): (_, &[u32]) = match key.trim() {
                "header" => (&mut parts.header, &HEADERS),
                "reference" => (&mut parts.reference, &REFERENCES),
                "alignment" => (&mut parts.alignment, &ALIGNMENTS),
                "array-base" => (&mut parts.array_base, &ARRAY_BASES),
                _ => {
                    return Err("expected any of header=12,reference=4,alignment=8,array-base=16"
                        .to_owned());
                }
            };
            let value = value.trim().parse().ok().filter(|value| allowed.contains(value));
            *slot = Some(value.ok_or_else(|| format!("{key} must be one of {allowed:?}"))?);
        }
        Ok(parts)
    }
}

const HEADERS: [u32; 4] = [4, 8, 12, 16];
const REFERENCES: [u32; 2] = [4, 8];
const ALIGNMENTS: [u32; 6] = [8, 16, 32, 64, 128, 256];
const ARRAY_BASES: [u32; 5] = [8, 12, 16, 20, 24];

fn is_possible(layout: &Layout) -> bool {
    HEADERS.contains(&layout.header)
        && REFERENCES.contains(&layout.reference)
        && ALIGNMENTS.contains(&layout.alignment)
        && ARRAY_BASES.contains(&layout.array_base)
}

pub(super) fn layout(
    classes: &Classes,
    outline: &Outline,
    facts: &Facts,
    spacing: &Spacing,
    options: &Options,
) -> (Layout, Evidence) {
    let alignment = match spacing.objects {
        ..MIN_OBJECTS_FOR_ALIGNMENT => 8,
        _ => 1 << spacing.id_bits.trailing_zeros().clamp(3, 8),
    };
    let (mut layout, evidence) =
        (facts.layout.filter(is_possible).map(|layout| (layout, Evidence::Dumper)))
            .or_else(|| Some((native_image::layout(classes, spacing)?, Evidence::NativeImage)))
            .or_else(|| Some((from_unsafe(classes, alignment)?, Evidence::UnsafeConstants)))
            .unwrap_or_else(|| from_addresses(outline, spacing, alignment, options.like_mat));
    let known = options.layout;
    layout.reference = known.reference.unwrap_or(layout.reference);
    layout.alignment = known.alignment.unwrap_or(layout.alignment);
    if options.like_mat {
        let id_bytes = outline.id_size as u32;
        layout.reference = layout.reference.min(id_bytes);
        layout.header = id_bytes + layout.reference;
        layout.array_base = layout.header + 4;
    }
    layout.header = known.header.unwrap_or(layout.header);
    layout.array_base =
        known.array_base.or(known.header.map(array_base_after)).unwrap_or(layout.array_base);
    (layout, if known == LayoutOverride::default() { evidence } else { Evidence::Override })
}

fn from_unsafe(classes: &Classes, alignment: u32) -> Option<Layout> {
    ["jdk.internal.misc.Unsafe", "sun.misc.Unsafe"].into_iter().find_map(|name| {
        let constant =
            |field| u32::try_from(classes.system(name)?.static_value(field)?.as_integer()?).ok();
        let array_base = constant("ARRAY_BYTE_BASE_OFFSET")?;
        let header = array_base.saturating_sub(4).min(16);
        Some(Layout {
            header,
            reference: constant("ARRAY_OBJECT_INDEX_SCALE")?,
            alignment,
            array_base,
        })
        .filter(is_possible)
    })
}

fn from_addresses(
    outline: &Outline,
    spacing: &Spacing,
    alignment: u32,
    like_mat: bool,
) -> (Layout, Evidence) {
    let (header, reference, evidence) = match outline.id_size {
        IdSize::Four => (8, 4, Evidence::Assumed),
        IdSize::Eight if spacing.tight_arrays > 0 => (12, 4, Evidence::Addresses),
        IdSize::Eight if spacing.roomy_arrays >= MIN_ROOMY_ARRAYS => (16, 8, Evidence::Addresses),
        IdSize::Eight if like_mat => (16, 8, Evidence::Assumed),
        IdSize::Eight => (12, 4, Evidence::Assumed),
    };
    (Layout { header, reference, alignment, array_base: array_base_after(header) }, evidence)
}

fn array_base_after(header: u32) -> u32 {
    if header == 16 { 24 } else { header + 4 }
}

impl std::fmt::Display for LayoutOverride {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = [
            ("header", self.header),
            ("reference", self.reference),
            ("alignment", self.alignment),
            ("array-base", self.array_base),
        ];
        let parts: Vec<_> = parts
            .into_iter()
            .filter_map(|(key, value)| Some(format!("{key}={}", value?)))
            .collect();
        out.write_str(&parts.join(","))
    }
}
