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
      - name: Set up a builder that can emulate arm64
        run: |
          sudo apt-get update && sudo apt-get install -y qemu-user-static
          docker buildx create --driver docker-container --use
      - name: Build for each processor, and check that the tag is the version
        run: |
          for platform in linux/amd64 linux/arm64; do
            docker buildx build --platform "$platform" --load --tag regress .
            test "$(docker run --rm --platform "$platform" regress --version)" = "regress, version ${GITHUB_REF_NAME#v}"
          done
      - name: Push the image, and point the Action at it
        env:
          TOKEN: ${{ github.token }}
        run: bash .github/release.sh
