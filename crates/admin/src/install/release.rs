//! The oldest kcp that berth works on.

use crate::Error;
use crate::api::Api;

/// Before it, a claim's label depends on its `defaultSelector`, and the controller sees no claimed object.
const OLDEST: (u32, u32) = (0, 32);

pub(super) async fn check(api: &Api) -> Result<(), Error> {
    let version = api.version().await?;
    match release(&version) {
        Some(found) if found < OLDEST => Err(Error::Declined(format!(
            "berth needs kcp v{}.{}.0 or later, and this is {version}: an older one shows the \
             controller no Secret and no Workspace",
            OLDEST.0, OLDEST.1
        ))),
        _ => Ok(()),
    }
}

/// Of a version such as `v1.36.0+kcp-v0.32.3`. A build from an untagged commit says v0.0.0, or nothing.
fn release(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split_once("+kcp-v")?.1.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?)).filter(|it| *it != (0, 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_tagged_build_has_a_release() {
        assert_eq!(release("v1.34.2+kcp-v0.31.10-3-gabc"), Some((0, 31)));
        assert_eq!(release("v1.36.0+kcp-v0.0.0-abc"), None);
        assert_eq!(release("v0.0.0-master+$Format:%H$"), None);
    }
}
