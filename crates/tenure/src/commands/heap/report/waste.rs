//! The report's section on waste.

use tenure_analysis::waste::Waste;

use crate::commands::heap::words::Page;
use crate::text::{Table, bytes, count};

/// JSON has more.
const MOST_ROWS: usize = 3;

pub fn describe(page: &mut Page, waste: &Waste) {
    let categories = [
        ("duplicate strings", &waste.duplicate_strings),
        ("duplicate arrays", &waste.duplicate_arrays),
        ("empty collections", &waste.empty_collections),
        ("sparse collections", &waste.sparse_collections),
        ("boxed numbers", &waste.boxed_numbers),
        ("direct buffers, outside the heap", &waste.direct_buffers),
    ];
    let mut table = Table::new([">", ">", ""]).indented(2);
    let mut row =
        |size, number, text| table.row([bytes(size), format!("{} ×", count(number)), text]);
    for (name, category) in categories {
        row(category.bytes, category.count, name.to_owned());
        category
            .holders
            .iter()
            .take(MOST_ROWS)
            .for_each(|holder| row(holder.bytes, holder.count, format!("  in {}", holder.field)));
        for string in waste
            .repeated_strings
            .iter()
            .take(MOST_ROWS)
            .filter(|_| std::ptr::eq(category, &waste.duplicate_strings))
        {
            row(string.bytes, string.count, format!("  \"{}\"", string.value));
        }
    }
    page.heading("Waste");
    page.add(table);
}
