# Temporal's dynamic settings. Perdure needs none, but the server needs the file.
{}
