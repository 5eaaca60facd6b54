//! The report's section on waste.

use tenure_analysis::waste::Waste;

use crate::text::{Screen, Table, bytes, count};

/// JSON has more.
const MAX_ROWS: usize = 3;

pub fn describe(screen: &mut Screen, waste: &Waste) {
    let categories = [
        ("duplicate strings", waste.duplicate_strings.as_ref(), &waste.repeated_strings[..]),
        ("duplicate arrays", waste.duplicate_arrays.as_ref(), &[]),
        ("duplicate objects", waste.duplicate_objects.as_ref(), &[]),
        ("empty collections", Some(&waste.empty_collections), &[]),
        ("sparse collections", Some(&waste.sparse_collections), &[]),
        ("boxed numbers", Some(&waste.boxed_numbers), &[]),
        ("direct buffers, outside the heap", Some(&waste.direct_buffers), &[]),
    ];
    let mut table = Table::new([">", ">", ""]).indented(2);
    let cells = |size, number, text| [bytes(size), format!("{} ×", count(number)), text];
    for (name, category, strings) in categories {
        let Some(category) = category else {
            table.row([
                "unknown".to_owned(),
                String::new(),
                format!("{name}: the dump is redacted"),
            ]);
            continue;
        };
        table.row(cells(category.bytes, category.count, name.to_owned()));
        for holder in category.holders.iter().take(MAX_ROWS) {
            table.row(cells(holder.bytes, holder.count, format!("  in {}", holder.field)));
        }
        for string in strings.iter().take(MAX_ROWS) {
            table.row(cells(string.bytes, string.count, format!("  \"{}\"", string.value)));
        }
    }
    screen.heading("Waste");
    screen.add(table);
}
