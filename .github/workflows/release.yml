name: Release the image
on:
  push:
    tags: ["v*.*.*"]
jobs:
  image:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      packages: write # Pushes the image.
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Build, and check that the tag is the version
        run: |
          docker build --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --tag regress .
          test "$(docker run --rm regress --version)" = "regress, version ${GITHUB_REF_NAME#v}"
      - name: Push
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          for tag in "$GITHUB_REF_NAME" "${GITHUB_REF_NAME%%.*}"; do
            docker tag regress "ghcr.io/${GITHUB_REPOSITORY,,}:$tag"
            docker push "ghcr.io/${GITHUB_REPOSITORY,,}:$tag"
          done
