//! Class names as people type them.

use unbraid::Values;
use unbraid::learn::Labels;

use crate::classifier::{refusal, texts};

#[test]
fn labels_are_read_as_people_type_them() {
    let read = |cells: &[&str]| Labels::new(&texts("", cells.iter().copied()).values);
    let found = read(&["yes", "No", "Yes ", "yes", "10", "9", "a", "A"]).unwrap();
    assert_eq!(found.names(), ["9", "10", "A", "a", "No", "yes"]);
    assert_eq!(found.indices(), [5, 4, 5, 5, 1, 0, 3, 2]);
    assert!(refusal(read(&["yes", ""])).starts_with("row 2 has no value"));
    let classes = ["0.0".to_owned(), "1.0".to_owned()];
    assert_eq!(
        Labels::new(&Values::Numbers(vec![1.0])).unwrap().among(&classes).unwrap().indices(),
        [1]
    );
}

#[test]
fn an_accent_typed_either_way_is_one_class() {
    let texts = ["caf\u{e9}", "cafe\u{301}", "tea", "caf\u{e9}"].map(|text| Some(text.to_owned()));
    let labels =
        unbraid::learn::Labels::new(&unbraid::Values::Text(texts.to_vec().into())).unwrap();
    assert_eq!(labels.names(), ["caf\u{e9}", "tea"]);
}
