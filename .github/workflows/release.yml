name: Release
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]
concurrency: release
jobs:
  image:
    runs-on: ubuntu-latest
    permissions:
      contents: write # Moves the tags.
      packages: write # Pushes the image.
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # With the tags, to tell whether this release is the newest.
          persist-credentials: false
      - name: Build, and check that the tag is the version
        run: |
          docker build --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --tag regress .
          test "$(docker run --rm regress --version)" = "regress, version ${GITHUB_REF_NAME#v}"
      - name: Push the image, and point the Action at it
        env:
          TOKEN: ${{ github.token }}
        run: bash .github/release.sh
