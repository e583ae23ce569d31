apiVersion: v2
name: perdure
description: Perdure's workers, for a Temporal cluster and a PostgreSQL database that you already run
version: 0.1.0
kubeVersion: ">=1.27.0-0"
