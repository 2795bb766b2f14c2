//! Any bytes give objects or errors, every error prints safely, and what was read can be written
//! and read back.

#![no_main]

use berth_files::{Diagnostic, Loaded, Options, Severity, Source, read, to_yaml};
use berth_placement_api::{FieldError, FieldPath, Object};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let loaded = load(bytes.to_vec());
    loaded.diagnostics().iter().take(8).for_each(check_printing);
    for (index, input) in loaded.inputs().iter().enumerate().take(8) {
        let probe = FieldError::new(FieldPath::of("spec.rules").index(0).key("name"), "probe");
        for error in input.object.validate().iter().take(4).chain([&probe]) {
            let diagnostic = loaded.locate(index, Severity::Error, error);
            assert!(diagnostic.line.is_some());
            check_printing(&diagnostic);
        }
        // Aliases can make megabytes of a few lines, which would only slow the search.
        if bytes.iter().filter(|&&byte| byte == b'*').count() < 12 {
            check_writing(&input.object);
        }
    }
});

fn load(bytes: Vec<u8>) -> Loaded {
    read(vec![Source::new("fuzz.yaml", bytes)], &Options::default())
}

fn check_printing(diagnostic: &Diagnostic) {
    let printed = diagnostic.to_string();
    assert!(printed.chars().all(|c| c == '\n' || !c.is_control()), "{printed:?}");
}

fn check_writing(object: &Object) {
    let yaml = match object {
        Object::Manifest(manifest) => to_yaml(manifest.object()),
        Object::PlacementDecision(decision) => to_yaml(decision),
        Object::Workload(workload) => to_yaml(workload),
        _ => return,
    };
    let yaml = yaml.expect("what was read can be written");
    let again = load(yaml.clone().into_bytes());
    let objects: Vec<_> = again.inputs().iter().map(|input| &input.object).collect();
    assert_eq!(objects, [object], "{yaml}\n{:?}", again.diagnostics());
}
