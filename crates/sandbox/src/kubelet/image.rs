//! Which images can be pulled. No registry is asked: the name alone decides.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pull {
    Succeeds,
    NotFound,
    Malformed,
}

pub(super) fn pull(image: &str) -> Pull {
    let (name, digest) = image.split_once('@').map_or((image, None), |(a, b)| (a, Some(b)));
    let (name, tag) = match name.rsplit_once(':') {
        Some((name, tag)) if !tag.contains('/') => (name, tag),
        _ => (name, "latest"),
    };
    let (registry, path) = match name.split_once('/') {
        Some((first, rest)) if first.contains(['.', ':']) => (first, rest),
        _ => ("localhost", name),
    };
    let host = registry.split(':').next().unwrap_or(registry);
    let well_formed = is_word(registry, "-.:")
        && path.split('/').all(|part| is_word(part, "-._") && part == part.to_lowercase())
        && (1..=128).contains(&tag.len())
        && !tag.starts_with(['-', '.'])
        && tag.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        && digest.is_none_or(is_digest);
    if !well_formed {
        Pull::Malformed
    } else if tag == "missing" || host.rsplit('.').next() == Some("invalid") {
        Pull::NotFound
    } else {
        Pull::Succeeds
    }
}

/// Letters and digits, with `separators` only between them.
fn is_word(text: &str, separators: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(plain)
        && text.ends_with(plain)
        && text.chars().all(|c| plain(c) || separators.contains(c))
}

fn is_digest(digest: &str) -> bool {
    digest.split_once(':').is_some_and(|(algorithm, sum)| {
        is_word(algorithm, "-._+") && sum.len() >= 32 && sum.chars().all(|c| c.is_ascii_hexdigit())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_decides() {
        let pinned = format!("example.com/a/b:v1@sha256:{}", "0f".repeat(32));
        for image in
            ["web", "web:1.2-RC_1", "localhost:5000/web", "missing", "invalid/web", &pinned]
        {
            assert_eq!(pull(image), Pull::Succeeds, "{image}");
        }
        for image in ["web:missing", "example.invalid/web:1", "a.invalid:5000/b/web"] {
            assert_eq!(pull(image), Pull::NotFound, "{image}");
        }
        for image in ["", "Web", "web:", "web:a b", "a//b", "web@sha256:12", "web::1", "wéb"] {
            assert_eq!(pull(image), Pull::Malformed, "{image}");
        }
    }
}
