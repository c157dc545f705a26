# Save as .github/workflows/proxymine.yml, in a repository that has a proxymine.toml.
name: proxymine

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write # only for the comment
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"

      # List proxymine there by its repository and commit, beside what the model needs:
      #   proxymine @ git+URL@COMMIT
      # The bare name would fetch another project from the public index.
      - run: pip install -r requirements.txt

      # Fetch the table and train or fetch the model here, if they are not in the repository.

      # Any status but 0 fails the job: 1 is a flag or a gap to review, 2 bad input, 3 inconclusive.
      - name: Check for proxies
        run: proxymine check --out audit --junit audit/junit.xml --markdown audit/summary.md

      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('audit/summary.md') != '' }}
        run: cat audit/summary.md >> "$GITHUB_STEP_SUMMARY"

      # A pull request from a fork has a token that cannot comment.
      # --edit-last replaces the Actions bot's last comment, so drop it if other workflows comment too.
      - name: Comment on the pull request
        if: >-
          ${{ !cancelled() && hashFiles('audit/summary.md') != ''
          && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file audit/summary.md --edit-last --create-if-none

      # Anyone who can read the repository can download this.
      - name: Keep the report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: proxymine-audit
          path: audit
