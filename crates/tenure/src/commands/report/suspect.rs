//! A suspect, as a colleague would put it.

use tenure_analysis::suspects::{Kind, Suspect};

use crate::text::{Screen, bytes, objects, origins, percent};

pub fn describe(screen: &mut Screen, number: usize, suspect: &Suspect, total: u64) {
    screen.heading(&format!(
        "{number}. {} ({}): {}",
        bytes(suspect.retained),
        percent(suspect.retained, total),
        suspect.headline
    ));
    suspect.remarks.iter().for_each(|remark| screen.line(&format!("   {remark}")));
    screen.path(&suspect.path, 3, suspect.kind != Kind::ClassLoader);
    if let Some(collection) = &suspect.collection {
        screen.line(&format!(
            "   {} {}",
            if suspect.count > 1 { "piling up in, for one," } else { "piling up in" },
            objects::object(collection)
        ));
        suspect
            .samples
            .iter()
            .for_each(|entry| screen.faint(&format!("     {}", objects::entry(entry))));
    }
    screen.line("   made of");
    screen.add(objects::class_table(&suspect.contents, 5));
    if let Some(allocated) = &suspect.allocated {
        screen.line(&format!("   allocated by {}", origins::basis(allocated)));
        origins::sites(screen, allocated, suspect.retained, 5);
    }
}
