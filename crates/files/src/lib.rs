//! Reads Kubernetes YAML and JSON as kubectl does, with errors that name file, line and field.
//!
//! The caller brings the bytes. [`read`] gives every object in them, and every error at once.
//!
//! ```
//! use berth_files::{Options, Source, read};
//!
//! let text = "\
//! apiVersion: placement.kcp.io/v1alpha1
//! kind: WorkloadPlacement
//! metadata: {name: shop}
//! spec:
//!   clusterSelecter: {}
//! ";
//! let loaded = read(vec![Source::new("shop.yaml", text.into())], &Options::default());
//! let error = &loaded.diagnostics()[0];
//! assert_eq!(error.line, Some(5));
//! assert_eq!(error.field.as_deref(), Some("spec.clusterSelecter"));
//! assert_eq!(error.suggestion.as_deref(), Some("clusterSelector"));
//! ```
//!
//! Bytes become `text`, which `syntax` cuts into small pieces and parses into trees. `objects` says
//! what each tree is, and `decode` reads berth's own kinds strictly. No tree outlives its piece:
//! [`Loaded::locate`] parses the piece again.

mod decode;
mod diagnostic;
mod limits;
mod loaded;
mod objects;
mod parallel;
mod read;
mod rewrite;
mod source;
mod syntax;
mod text;
mod write;

pub use crate::diagnostic::{Diagnostic, Severity, Style};
pub use crate::limits::{ALIAS_LIMIT, ERROR_LIMIT, INPUT_LIMIT, NESTING_LIMIT};
pub use crate::loaded::{Loaded, Location};
pub use crate::read::read;
pub use crate::source::{Options, Source};
pub use crate::write::{WriteError, to_yaml};
