# Copy to .github/workflows/ in the repository that holds perdure.yaml and perdure-policy.yaml.
name: Perdure

on:
  # Never pull_request_target: perdure.yaml can run code, and a fork's would get the keys.
  pull_request:
  push:
    branches: [main]

permissions: {}

# Each job has its own store and so its own limits: a superseded scan would double the target's load.
concurrency:
  group: perdure-${{ github.ref }}
  cancel-in-progress: true

jobs:
  scan:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      security-events: write
      actions: read  # the SARIF upload needs it in a private repository
    env:
      SCENARIO: leak-check
      TARGET: my-bot
      RUN: ci-${{ github.run_id }}-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install Perdure
        env:
          PERDURE_GIT_URL: ${{ vars.PERDURE_GIT_URL }}
        run: |
          pip install "git+${PERDURE_GIT_URL:?set this repository variable to https://HOST/PATH.git@COMMIT}"
          # Outside the checkout, so that a commit cannot supply the results.
          echo "PERDURE_HOME=$RUNNER_TEMP/perdure" >> "$GITHUB_ENV"

      - name: Scan
        env:
          MY_BOT_KEY: ${{ secrets.MY_BOT_KEY }}
        run: |
          status=0
          perdure run "$SCENARIO" --target "$TARGET" --id "$RUN" --revision "$GITHUB_SHA" --deadline 20m \
            --report out.sarif --report out.md --report out.html || status=$?
          # Violations (1) and missing evidence (3) are for the gate to judge.
          case $status in 0 | 1 | 3) ;; *) exit "$status" ;; esac

      - name: Write the job summary
        if: hashFiles('out.md') != ''
        # GitHub drops a summary of more than 1 MiB.
        run: head -c 1000000 out.md >> "$GITHUB_STEP_SUMMARY"

      - name: Upload to code scanning
        # A repository without code scanning refuses the upload, which says nothing about the target.
        continue-on-error: true
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: out.sarif
          category: perdure/${{ env.SCENARIO }}/${{ env.TARGET }}

      - name: Keep the HTML report
        continue-on-error: true
        uses: actions/upload-artifact@v7
        with:
          name: perdure-report
          path: out.html
          retention-days: 14

      - name: Gate
        run: perdure gate "$RUN" --policy perdure-policy.yaml
