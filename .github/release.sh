#!/usr/bin/env bash
# Builds and pushes the image, and moves the release's tags to a commit whose Action pulls that image.
# The commit is on no branch: the default branch keeps `image: Dockerfile`, so that it always runs its own code.
set -euo pipefail

version=$GITHUB_REF_NAME
major=${version%%.*}
image="ghcr.io/${GITHUB_REPOSITORY,,}"

tags=("$version")
newest=$(git tag --list "$major.*" --sort=version:refname | grep -E '^v[0-9]+\.[0-9]+\.[0-9]+$' | tail -n 1)
if [[ $newest == "$version" ]]; then # A fix to an older release must not take the major tag back.
    tags+=("$major")
fi

docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
names=() refs=()
for tag in "${tags[@]}"; do
    names+=(--tag "$image:$tag")
    refs+=("+HEAD:refs/tags/$tag")
done
docker buildx build --platform linux/amd64,linux/arm64 --push "${names[@]}" \
    --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .

sed -i "s|^  image: .*|  image: docker://$image:$version|" action.yml
git -c user.name=regress -c user.email=regress@users.noreply.invalid \
    commit --quiet --allow-empty --message "Release $version" action.yml

login=$(printf 'x-access-token:%s' "$TOKEN" | base64 --wrap=0)
GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="http.$GITHUB_SERVER_URL/.extraheader" GIT_CONFIG_VALUE_0="Authorization: Basic $login" \
    git push --atomic origin "${refs[@]}"
