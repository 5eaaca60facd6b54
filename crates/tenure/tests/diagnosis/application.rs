//! The application's code is told from its libraries, however it is packed.

use std::fs;

use serde_json::json;
use tenure_testkit::{maven_jar, stdout_of};

use crate::{Program, VAVR};

const LAUNCHERS: &str = "org.springframework.boot.loader.launch";

#[test]
fn in_a_plain_jar_a_shaded_one_a_fat_one_and_a_war() {
    let Some(program) = Program::new("History", 21, &[VAVR]) else { return };
    let Some(loader) = maven_jar("org.springframework.boot:spring-boot-loader:3.3.5") else {
        return;
    };
    let paths: Vec<_> = program.libraries.iter().map(|it| it.to_str().unwrap()).collect();
    let on_class_path = format!("com.example.History\nClass-Path: {}", paths.join("\n  "));
    let launched = |kind| format!("{LAUNCHERS}.{kind}Launcher\nStart-Class: com.example.History");
    for (name, main, unpacked, inner) in [
        ("plain.jar", on_class_path, vec![], None),
        ("shaded.jar", "com.example.History".to_owned(), program.libraries.clone(), None),
        ("fat.jar", launched("Jar"), vec![loader.clone()], Some("BOOT-INF")),
        ("shop.war", launched("War"), vec![loader.clone()], Some("WEB-INF")),
    ] {
        let (archive, tree) = (program.folder.path().join(name), tempfile::tempdir().unwrap());
        let jar = |arguments: &[&str]| {
            stdout_of(program.jdk.tool("jar").current_dir(&tree).args(arguments))
        };
        unpacked.iter().for_each(|it| drop(jar(&["xf", it.to_str().unwrap()])));
        let classes =
            inner.map_or(tree.path().to_owned(), |it| tree.path().join(it).join("classes"));
        let copy = |from: &std::path::Path, folder: std::path::PathBuf| {
            fs::create_dir_all(&folder).unwrap();
            fs::copy(from, folder.join(from.file_name().unwrap())).unwrap();
        };
        for class in fs::read_dir(program.classes().join("com/example")).unwrap() {
            copy(&class.unwrap().path(), classes.join("com/example"));
        }
        for (inner, library) in
            inner.iter().flat_map(|it| program.libraries.iter().map(move |jar| (it, jar)))
        {
            copy(library, tree.path().join(inner).join("lib"));
        }
        fs::write(tree.path().join("manifest"), format!("Main-Class: {main}\n")).unwrap();
        jar(&["c0fm", archive.to_str().unwrap(), "manifest", "."]);

        let run = program.launch(|java| _ = java.arg("-jar").arg(&archive));
        let report = run.report();
        assert_eq!(report["summary"]["application"], json!(["com.example"]), "{name}");
        assert_eq!(report["suspects"][0]["owner"], "com.example.History.revisions", "{name}");
    }
}

#[test]
fn the_option_overrides_what_was_found() {
    let Some(program) = Program::new("History", 17, &[VAVR]) else { return };
    let run = program.run("");
    let report = run.json(&["report", "heap.hprof", "--app", "io.vavr.*", "--app", "com.exmaple"]);
    assert_eq!(report["summary"]["application"], json!(["com.exmaple", "io.vavr"]));
    assert!(report["suspects"][0]["owner"].as_str().unwrap().starts_with("io.vavr."), "{report:#}");
    assert_eq!(
        report["warnings"],
        json!(["this dump has no class in com.exmaple, which --app names"])
    );
}
