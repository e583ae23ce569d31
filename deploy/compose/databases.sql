-- Runs once, on an empty volume. The roles are separate so that Temporal cannot read prompts and replies.
\getenv temporal_password TEMPORAL_DB_PASSWORD
\getenv perdure_password PERDURE_DB_PASSWORD

CREATE ROLE temporal LOGIN PASSWORD :'temporal_password';
CREATE ROLE perdure LOGIN PASSWORD :'perdure_password';

CREATE DATABASE temporal OWNER temporal;
CREATE DATABASE temporal_visibility OWNER temporal;
CREATE DATABASE perdure OWNER perdure;

REVOKE ALL ON DATABASE temporal, temporal_visibility, perdure FROM PUBLIC;
