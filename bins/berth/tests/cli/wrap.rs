//! The namespace that `wrap` gives to objects that name none.

use crate::objects::placement;
use crate::scratch::{Run, Scratch};

const KUBECONFIG: &str = "\
current-context: shop
contexts:
- {name: shop, context: {cluster: hub, user: me, namespace: shop}}
- {name: lab, context: {cluster: hub, user: me, namespace: lab}}
- {name: bare, context: {cluster: hub, user: me}}
";

#[test]
fn it_is_the_flags_or_the_contexts_or_default() {
    let scratch =
        Scratch::with(&[placement("name: a", ""), placement("name: b, namespace: own", "")]);
    scratch.write("config", KUBECONFIG);
    scratch.write("broken", "token: secret\n]");
    let wrap = |variable, flags| {
        Run::of(
            scratch.berth(&format!("wrap -f in.yaml -o json {flags}")).env("KUBECONFIG", variable),
        )
    };
    for (variable, flags, expected) in [
        ("config", "", "shop"),
        ("config", "-n given", "given"),
        ("config", "--context lab", "lab"),
        ("config", "--context bare", "default"),
        ("absent", "", "default"),
        ("absent", "--kubeconfig config", "shop"),
        ("broken", "-n given", "given"),
    ] {
        let items = &wrap(variable, flags).exits(0).json()["items"];
        assert_eq!(
            [0, 1].map(|it| &items[it]["metadata"]["namespace"]),
            [expected, "own"],
            "{variable} {flags}"
        );
    }
    wrap("config", "--context other").refuses(&["no context \"other\""]);
    wrap("config", "--kubeconfig absent").refuses(&["absent"]);
    assert!(!wrap("broken", "").refuses(&["malformed"]).err.contains("secret"));
}
