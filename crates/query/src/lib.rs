//! SQL and Parquet over a heap.
