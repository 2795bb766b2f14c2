//! What a long-running program of berth needs: probes, metrics, logs and signals.
