//! Kubernetes' library of semantic versions.

use cel_interpreter::common::types::{BOOL_TYPE, CelBool, CelInt, Kind, STRING_TYPE, Type};
use cel_interpreter::common::value::CowVal;
use cel_interpreter::{Env, ExecutionError};
use semver::{BuildMetadata, Version};

use super::convert::boolean;
use super::library::{Args, Declared, Outcome, cast, function, method, ordered_value, text};

const SEMVER: Type = Type::simple_type(Kind::Opaque, "semver");
/// The meter counts a version as one step, whatever its length.
const LONGEST: usize = 128;

#[derive(Clone, Debug)]
struct Semver(Version);

ordered_value!(Semver, SEMVER);

pub(super) fn declare(env: &mut Env) -> Declared {
    Semver::declare_common(env)?;
    for types in [&[STRING_TYPE][..], &[STRING_TYPE, BOOL_TYPE]] {
        function(env, "semver", types, |args| from_args(&args).map(CowVal::owned))?;
        function(env, "isSemver", types, |args| Ok(boolean(from_args(&args).is_ok())))?;
    }
    method(env, "major", &[SEMVER], |args| part(&args, |version| version.major))?;
    method(env, "minor", &[SEMVER], |args| part(&args, |version| version.minor))?;
    method(env, "patch", &[SEMVER], |args| part(&args, |version| version.patch))
}

/// Reads a version, and drops its build metadata, which no comparison looks at.
pub(crate) fn parse(text: &str, normalize: bool) -> Result<Version, String> {
    if text.len() > LONGEST {
        return Err(format!("a version has at most {LONGEST} bytes"));
    }
    let lenient = || Version::parse(&normalized(text));
    match if normalize { lenient() } else { Version::parse(text) } {
        Ok(version) => Ok(Version { build: BuildMetadata::EMPTY, ..version }),
        Err(_) if lenient().is_ok() => {
            Err(format!("{text:?} is no strict version such as 1.2.3; semver(text, true) takes it"))
        }
        Err(_) => Err(format!("{text:?} is no version such as 1.2.3")),
    }
}

/// Drops a leading `v` and leading zeros, and fills in a missing minor or patch number.
fn normalized(text: &str) -> String {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (numbers, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let mut parts: Vec<_> = (numbers.split('.'))
        .map(|part| part.parse::<u64>().map_or_else(|_| part.to_owned(), |n| n.to_string()))
        .collect();
    if suffix.is_empty() && parts.len() < 3 {
        parts.resize(3, "0".to_owned());
    }
    parts.join(".") + suffix
}

fn from_args(args: &Args<'_, '_>) -> Result<Semver, ExecutionError> {
    let normalize = args.get(1).is_some_and(|flag| flag.equals(&CelBool::TRUE));
    let parsed = parse(text(&*args[0])?, normalize);
    parsed.map(Semver).map_err(|cause| ExecutionError::function_error("semver", cause))
}

fn part<'b, 'v>(args: &Args<'b, 'v>, of: fn(&Version) -> u64) -> Outcome<'b, 'v> {
    let number = i64::try_from(of(&cast::<Semver>(&*args[0])?.0));
    number
        .map(|number| CowVal::owned(CelInt::from(number)))
        .map_err(|_| ExecutionError::function_error("semver", "the number is out of range"))
}
